import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';

export interface Child {
  /** Resolves to the program's exit code. */
  exited: Promise<number | null>;
  running(): boolean;
  /** The last lines of the program's output. */
  lastOutput(): string;
  stop(): Promise<void>;
}

// The shell kills the program when our end of a pipe closes, which the kernel does even if we die by SIGKILL. It sends
// SIGKILL itself, since an API server hangs on SIGTERM while watches are open, and the sandbox has no data to save.
const GUARD = `
exec 3<&0
"$@" </dev/null 3<&- &
program=$!
{ read -r _ <&3; kill -9 "$program"; } &
guard=$!
wait "$program"
code=$?
kill "$guard" 2>/dev/null
wait
exit "$code"`;

/** Starts a program that cannot outlive this process. Its output is appended to `logFile`. */
export function startChild(program: string, args: string[], logFile: string): Child {
  const log = openSync(logFile, 'a');
  // A separate process group prevents Ctrl-C from reaching the program, so that this process can shut it down in order.
  const shell = spawn('/bin/sh', ['-c', GUARD, 'sh', program, ...args], { stdio: ['pipe', log, log], detached: true });
  closeSync(log);
  let running = true;
  const exited = new Promise<number | null>((resolve) => {
    shell.once('exit', resolve).once('error', () => resolve(null));
  }).finally(() => (running = false));
  shell.stdin?.on('error', () => undefined);
  return {
    exited,
    running: () => running,
    lastOutput: () => readFileSync(logFile, 'utf8').trimEnd().split('\n').slice(-8).join('\n'),
    async stop() {
      shell.stdin?.destroy();
      await exited;
    },
  };
}

/**
 * A loopback port that is free now. It lies below the ephemeral range, so no outgoing connection takes it meanwhile.
 */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(12_000, 32_000);
    if (await isFree(port)) return port;
  }
  throw new Error('no port is free on 127.0.0.1');
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}
