// What `status` says of sets as a whole: their own problems, their rollouts and their approvals.
import type { PendingApproval } from '../../api/approvals.js';
import { isFailure } from '../../api/reasons.js';
import { count, listNames } from '../../lib/text.js';
import { groupProblems } from '../../reports/causes.js';
import type { SetSummary } from '../../reports/fleet-report.js';
import { approvalLines, remedyLines } from '../shared/remedy-text.js';
import { wrap, type Colour, type Style } from '../shared/terminal.js';

const MAX_PARAGRAPHS = 8;

const APPROVAL_ADVICE: Record<PendingApproval['action'], string> = {
  Wave: 'To approve it:',
  Prune: 'If that is a mistake, undo the change. Otherwise:',
  Uninstall: 'If that is a mistake, undo the change. Otherwise:',
  Takeover: 'Give the set those values. To lose them instead:',
  Reinstall: 'If that is a mistake, correct the kubeconfig. Otherwise:',
};

/** Problems come first, and one that several sets have is said once. Unless `wide`, only the first few of each kind are. */
export function setParagraphs(sets: SetSummary[], style: Style, wide: boolean): string[] {
  const firstFew = (paragraphs: string[], noun: string): string[] => {
    const rest = wide ? 0 : paragraphs.length - MAX_PARAGRAPHS;
    return rest > 0
      ? [...paragraphs.slice(0, MAX_PARAGRAPHS), `And ${count(rest, noun)}. -o wide shows all.`]
      : paragraphs;
  };
  return [
    ...firstFew(problemParagraphs(sets, style), 'more problem'),
    ...firstFew(
      sets.flatMap((set) => rolloutParagraphs(set, style)),
      'more rollout',
    ),
    ...firstFew(
      sets.flatMap((set) => approvalParagraphs(set, style)),
      'more approval',
    ),
  ];
}

function problemParagraphs(sets: SetSummary[], style: Style): string[] {
  // A set stands in for the cluster, so that its name does not tell equal messages apart.
  const occurrences = sets.flatMap(({ name, problem, stale, unreadFailure }) =>
    [problem, stale, unreadFailure]
      .filter((cause) => cause !== undefined)
      .map((cause) => ({ ...cause, set: name, cluster: name })),
  );
  const worstFirst = groupProblems(occurrences).sort(
    (a, b) => Number(isFailure(b.reason)) - Number(isFailure(a.reason)),
  );
  return worstFirst.map(({ reason, message, varies, sets: names }) => {
    const title = `${names.length > 1 ? 'Sets' : 'Set'} ${listNames(names)}: ${reason}`;
    const text = paragraph(
      title,
      varies ? `As for ${names[0]}: ${message}` : message,
      reason === 'Progressing' ? 'yellow' : 'red',
      style,
    );
    const { rollout, remedies = [] } = sets.find(({ name }) => name === names[0]) ?? {};
    const unsaid = rollout?.message === message ? remedies.filter(({ command }) => !message.includes(command)) : [];
    return [text, ...remedyLines(unsaid)].join('\n');
  });
}

function rolloutParagraphs({ name, problem, rollout }: SetSummary, style: Style): string[] {
  if (!rollout || rollout.phase === 'Complete' || rollout.message === problem?.message) return [];
  return [paragraph(`Rollout of ${name}: ${rollout.phase}`, rollout.message, 'yellow', style)];
}

function approvalParagraphs({ name, approvals = [] }: SetSummary, style: Style): string[] {
  return approvals.map((approval) =>
    [
      ...wrap(`Set ${name}: ${approval.action} ${approval.id} waits for approval`, style, 0, 'yellow'),
      ...approvalLines(approval, approval.comparisons, style),
      `  ${APPROVAL_ADVICE[approval.action]}`,
      `    ${approval.command}`,
    ].join('\n'),
  );
}

export function paragraph(title: string, message: string, colour: Colour, style: Style): string {
  return [...wrap(title, style, 0, colour), ...wrap(message, style, 2)].join('\n');
}
