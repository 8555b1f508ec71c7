import { once } from 'node:events';
import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const DUPLICATE_SIGNAL_MS = 1000;

/**
 * Aborts on the first stop signal, with that signal's exit code as the reason. A second signal exits at once, unless it
 * follows the first immediately, as when npm forwards a Ctrl-C that this process also received.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  for (const name of SIGNALS) {
    process.on(name, () => {
      const code = 128 + constants.signals[name];
      firstAt ??= performance.now();
      if (performance.now() - firstAt > DUPLICATE_SIGNAL_MS) process.exit(code);
      controller.abort(code);
    });
  }
  return controller.signal;
}

export async function untilStopped(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/** Stops helm and git on Ctrl-C, which does not reach them: they run in their own process groups. */
export function programsSignal(): AbortSignal {
  const signal = stopSignal();
  signal.addEventListener('abort', () => setTimeout(() => process.exit(signal.reason as number), 100));
  return signal;
}
