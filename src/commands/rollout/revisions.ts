// `outfitter rollout history` and `outfitter rollout diff`, which read a set's stored revisions.
import { durationText } from '../../api/duration.js';
import { isProblem } from '../../api/reasons.js';
import type { RolloutState } from '../../api/rollout-state.js';
import { diffStoredRevisions, requireRollout, type PartChange } from '../../reports/revision-diff.js';
import { RevisionStore } from '../../rollout/revision-store.js';
import { findRevision } from '../../rollout/transitions.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { printData } from '../shared/data-output.js';
import { readSet, withManagement } from '../shared/server.js';
import { detectStyle, fittedTable, harmless, print, type Colour, type Style } from '../shared/terminal.js';
import type { RolloutDiffFlags, RolloutHistoryFlags } from './flags.js';

const COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red', '@': 'cyan' };

export function runRolloutDiff(
  name: string,
  wanted: { from?: string; to?: string },
  flags: RolloutDiffFlags,
): Promise<void> {
  return withManagement(flags, async (server) => {
    const diff = await diffStoredRevisions(server.client, await readSet(server, name), wanted);
    if (flags.output) return printData(diff, flags.output);
    const { from, to, changes } = diff;
    const title = `Set ${name}, from revision ${from.number} (${from.revision}) to ${to.number} (${to.revision})`;
    const parts = changes.map((change) => partText(change, detectStyle()));
    print([title, ...(parts.length > 0 ? parts : ['Nothing differs.'])].join('\n\n'));
  });
}

function partText({ part, action, fields }: PartChange, style: Style): string {
  const text = [style.paint('bold', harmless(`${part}: ${action}`))];
  for (const { path, lines } of fields) {
    if (path) text.push(harmless(`  ${path}`));
    for (const line of lines) text.push(style.paint(COLOURS[line.charAt(0)], harmless(`  ${line}`.trimEnd())));
  }
  return text.join('\n');
}

export function runRolloutHistory(name: string, flags: RolloutHistoryFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const set = await readSet(server, name);
    const { state } = await requireRollout(server.client, set);
    if (flags.revision !== undefined) {
      const id = findRevision(state, flags.revision);
      const stored = id ? await new RevisionStore(server.client).load(set, id, UNTRACKED) : undefined;
      if (!stored) throw new Error(`revision ${flags.revision} is not in the history of ${name}`);
      if (isProblem(stored)) throw new Error(stored.message);
      return printData({ revision: id, spec: stored.spec }, flags.output ?? 'yaml');
    }
    if (flags.output)
      return printData({ current: state.target, lastGood: state.lastGood, revisions: state.history }, flags.output);
    print(revisionTable(state, Date.now()));
  });
}

function revisionTable({ history, target }: RolloutState, now: number): string {
  const rows = history.map(({ number, revision, time, changes, result = 'Rolling out' }) => [
    `${number}`,
    revision,
    durationText(now - Date.parse(time)),
    revision === target && result === 'Good' ? 'Current' : result,
    changes.join(', ') || '-',
  ]);
  return fittedTable([['REVISION', 'ID', 'AGE', 'RESULT', 'CHANGED'], ...rows], detectStyle());
}
