// What a controller's debug log says of its reconciles.

/** A timer that is due later than this is a resync or a soak, and not a grace before a write. */
const HORIZON_MS = 15_000;

/** A reconcile that polls always has a timer. After so many runs, any grace that it had begun with has passed. */
const POLLS = 4;

/**
 * The reconciles whose key has `text`, and that are running or have set a timer. `since` is an earlier length of the log:
 * the runs after it count as polls.
 */
export function unfinishedReconciles(log: string, text: string, since: number): string[] {
  const last = new Map<string, { isBusy: boolean; runs: number }>();
  for (const { 0: line, index } of log.matchAll(/^\{.*"msg":"reconcile (started|finished)"\}$/gm)) {
    if (!line.includes(text)) continue;
    const { controller, key, msg, requeueAfter = Infinity } = JSON.parse(line);
    if (!key.includes(text)) continue;
    const name = `${controller} ${key}`;
    const hasFinished = msg === 'reconcile finished';
    const runs = (last.get(name)?.runs ?? 0) + Number(hasFinished && index >= since);
    last.set(name, { isBusy: !hasFinished || requeueAfter < HORIZON_MS, runs });
  }
  if (last.size === 0) throw new Error(`the log has no reconcile of ${text}`);
  return [...last].filter(([, { isBusy, runs }]) => isBusy && runs < POLLS).map(([name]) => name);
}
