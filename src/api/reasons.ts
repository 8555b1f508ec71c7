/** Why a binding is not ready, and whether that counts as a failure or as a wait in its set's status. */
export const PROBLEM_REASONS = {
  WaitingForCluster: 'waiting',
  ClusterDeleting: 'waiting',
  SetNotFound: 'waiting',
  Progressing: 'waiting',
  DependencyNotReady: 'waiting',
  WaitingForRollout: 'waiting',
  WaitingForApproval: 'waiting',
  WaitingForWindow: 'waiting',
  WaitingForUpgrade: 'waiting',
  WaitingForSource: 'waiting',
  Uninstalling: 'waiting',
  Paused: 'waiting',
  NoController: 'waiting',
  Pruning: 'waiting',
  PruneHeld: 'waiting',
  WaitingForWorkload: 'waiting',
  ClusterUnreachable: 'failed',
  InvalidKubeconfig: 'failed',
  SourceNotFound: 'failed',
  WrongSecretType: 'failed',
  SourceUnreadable: 'failed',
  NoMatchingVersion: 'failed',
  RenderFailed: 'failed',
  FetchFailed: 'failed',
  InvalidCatalog: 'failed',
  ApplyFailed: 'failed',
  HookFailed: 'failed',
  RecordUnreadable: 'failed',
  Conflict: 'failed',
  RoleConflict: 'failed',
  NotFleetNamespace: 'failed',
  DependencyCycle: 'failed',
  PruneFailed: 'failed',
  NothingRendered: 'failed',
  Unhealthy: 'failed',
  PrerequisiteMissing: 'failed',
  InvalidHealthCheck: 'failed',
  CheckFailed: 'failed',
  RevisionNotFound: 'failed',
  RolloutUnreadable: 'failed',
  InvalidLayer: 'failed',
  InvalidWindow: 'failed',
  OverrideNotAllowed: 'failed',
  RolloutHeld: 'failed',
  RolloutHalted: 'failed',
  RolledBack: 'failed',
  DeliveryFailed: 'failed',
  InternalError: 'failed',
} as const;

export type ProblemReason = keyof typeof PROBLEM_REASONS;

/** `soon` is for what may clear within seconds, and `backoff` for the rest. `never` waits for an input to change. */
export type Retry = 'never' | 'soon' | 'backoff';

/** No watch event tells when these problems clear, so they are retried. */
const RETRY_BY_REASON: Partial<Record<ProblemReason, Retry>> = {
  WaitingForCluster: 'soon',
  RecordUnreadable: 'soon',
  Pruning: 'soon',
  RoleConflict: 'soon',
  ApplyFailed: 'backoff',
  SourceUnreadable: 'backoff',
  FetchFailed: 'backoff',
  PruneFailed: 'backoff',
};

/** Where in a user's input a problem lies. It contains names and numbers, never a value. */
export interface Origin {
  /** The entry of the set's `resources`. */
  entry?: { kind: string; name: string };
  /** The object that the entry is read from, if the problem is with all of it: an AddonCatalog. */
  source?: { kind: string; name: string };
  /** The entry's chart cannot be fetched, or Helm cannot render it. */
  isChart?: true;
  /** A key of a ConfigMap or Secret, or a path in a catalog. */
  file?: string;
  /** A field of the entry, or of the set's or the binding's spec. `index` is the item of a list. */
  field?: { of: 'entry' | 'set' | 'binding'; name: string; index?: number };
  /** The layer of the set that `field` is in. */
  layer?: string;
  /** The item of the set's `valueFiles` that `file` was read for. */
  valueFile?: number;
  /** Counted from the start of the file's or the field's text. */
  line?: number;
}

/**
 * An expected failure, returned as a value: `T | Problem`, told apart by `isProblem`. The message is shown to users, so
 * it names the cause and contains no secret. Code never parses it. Only `reason` and `message` are stored or printed.
 */
export interface Problem {
  tag: 'Problem';
  reason: ProblemReason;
  message: string;
  /** Set when the problem may clear with no change to any input. Default: by the reason; see `retryOf`. */
  retry?: Exclude<Retry, 'never'>;
  origin?: Origin;
  /** The message without the opening words that name its origin. */
  detail?: string;
  /** The template expression that had no value, as written: `cluster.nme`, or a call such as `(lookup values ...)`. */
  missing?: string;
  /** The input has a wrong syntax, shape or type, which another cluster's values are unlikely to change. */
  malformed?: boolean;
}

export function newProblem<Reason extends ProblemReason>(
  reason: Reason,
  message: string,
): Problem & { reason: Reason } {
  return { tag: 'Problem', reason, message };
}

export function retryOf({ reason, retry }: Problem): Retry {
  return retry ?? RETRY_BY_REASON[reason] ?? 'never';
}

export function isFailure(reason: string): boolean {
  return (PROBLEM_REASONS as Record<string, string>)[reason] === 'failed';
}

export function isProblem(value: object): value is Problem {
  return 'tag' in value && value.tag === 'Problem';
}
