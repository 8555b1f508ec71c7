import { LRUCache } from 'lru-cache';
import type { CustomCheck } from '../../api/health-checks.js';
import type { Limits } from '../../api/limits.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { digestOf } from '../../lib/json.js';
import { firstFew } from '../../lib/text.js';
import { RetryGate, type WorkId } from '../../runtime/backoff.js';
import { KeyedQueue } from '../../runtime/keyed-queue.js';
import { ConflictError } from '../../runtime/reconcile.js';
import type { CheckFault, Verdict } from './checks.js';
import { EvaluatorProcess } from './evaluator-process.js';
import type { CelTask, Evaluation } from './worker.js';

/**
 * The reconcile that asks for an evaluation. It is `superseded` when a newer one is waiting, so that the result is not
 * needed.
 */
export interface Asker {
  set: string;
  cluster: string;
  superseded: () => boolean;
}

export type Evaluate = (task: Evaluation) => Promise<Verdict | Problem>;

const SLOW_CPU_MS = 200;
/**
 * How long a set counts as slow. This is longer than a RetryGate's longest wait, so that a runaway's retries stay
 * apart.
 */
const SLOW_FOR_MS = 60 * 60_000;

/**
 * Compiles and evaluates health checks in two other processes. Sets take turns in the first. A set whose check has been
 * slow moves to the second, so a runaway delays the other sets only once, and all runaways together use one core.
 */
export class CelPool {
  private readonly usual: EvaluatorProcess;
  private readonly slow: EvaluatorProcess;
  private readonly slowSets = new LRUCache<string, true>({ max: 10_000, ttl: SLOW_FOR_MS });
  private readonly setQueues = new KeyedQueue();
  private readonly checked = new LRUCache<string, { faults: CheckFault[] }>({ max: 10_000 });
  private readonly retries = new RetryGate();

  /** The processes end when `signal` aborts. */
  constructor(limits: Limits, signal: AbortSignal) {
    this.usual = new EvaluatorProcess(limits, signal);
    this.slow = new EvaluatorProcess(limits, signal);
  }

  /** Compiles a set's checks, and returns a Problem for the mistakes that show without an object. */
  async check(set: string, checks: CustomCheck[] = []): Promise<Problem | undefined> {
    if (checks.length === 0) return undefined;
    const key = digestOf(checks);
    const compile = (): Promise<{ faults: CheckFault[] } | Problem> => this.run(set, { key, group: key }, { checks });
    const result = this.checked.get(key) ?? (await this.setQueues.add(set, compile, 1));
    if (isProblem(result)) return { ...result, message: `healthChecks cannot be compiled: ${result.message}` };
    this.checked.set(key, result);
    const messages = result.faults.map(({ message }) => message);
    return messages.length > 0 ? newProblem('InvalidHealthCheck', firstFew(messages)) : undefined;
  }

  /** After a Problem, the check waits out a back-off for all objects of that cluster. */
  async evaluate({ set, cluster, superseded }: Asker, task: Evaluation): Promise<Verdict | Problem> {
    const group = `${set} ${digestOf(task.check)}`;
    const id = { key: `${group} ${cluster}`, group };
    const work = (): Promise<Verdict | Problem> => {
      // A slow set's queue may be long, and the change that waits behind it may be the cure.
      if (this.slowSets.has(set) && superseded()) throw new ConflictError('an input changed before a health check ran');
      return this.run<Verdict>(set, id, task);
    };
    return this.retries.pendingProblem(id) ?? this.setQueues.add(set, work);
  }

  private run<T extends object>(set: string, id: WorkId, task: CelTask): Promise<T | Problem> {
    return this.retries.run(id, async (): Promise<T | Problem> => {
      const evaluator = this.slowSets.has(set) ? this.slow : this.usual;
      const outcome = await evaluator.run(task);
      if (outcome.state === 'failed') {
        this.slowSets.set(set, true);
        return { ...newProblem('CheckFailed', outcome.why), retry: 'backoff' };
      }
      if (outcome.cpuMs > SLOW_CPU_MS) this.slowSets.set(set, true);
      return outcome.result as T;
    });
  }
}
