// Commands are never wrapped, so that they can be copied.
import type { PendingApproval } from '../../api/approvals.js';
import type { Remedy } from '../../rollout/remedies.js';
import { wrap, type Style } from './terminal.js';

export function remedyLines(remedies: readonly Remedy[]): string[] {
  return remedies.flatMap(({ purpose, command }) => [`  ${purpose}:`, `    ${command}`]);
}

/** An approval's message, the changes that this has no room for, and the commands that show them in full. */
export function approvalLines(
  { message, changes = [] }: PendingApproval,
  comparisons: string[],
  style: Style,
): string[] {
  const isCut = changes.some((change) => !message.includes(change));
  return [
    ...wrap(message, style, 2),
    ...(isCut ? wrap(`All changes: ${changes.join('; ')}`, style, 2) : []),
    ...remedyLines(comparisons.map((command) => ({ purpose: 'To see each line', command }))),
  ];
}
