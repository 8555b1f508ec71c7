import { once } from 'node:events';
import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const IMPATIENT_MS = 1000;

/**
 * Aborts at the first request to stop, with the shell's exit code for it as the reason. A later one ends the process at
 * once, unless it comes right behind the first, as when npm passes on a Ctrl-C that reached us too.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of SIGNALS) {
    process.on(name, () => {
      const code = 128 + constants.signals[name];
      firstAt ||= Date.now();
      if (Date.now() - firstAt > IMPATIENT_MS) process.exit(code);
      controller.abort(code);
    });
  }
  return controller.signal;
}

export async function untilStopped(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
