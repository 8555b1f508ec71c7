import { spawn } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { overLimit, type LimitName, type Limits } from '../api/limits.js';

export interface ProgramRun {
  program: 'git' | 'helm';
  args: string[];
  /** A scratch folder, which is also its home. */
  folder: string;
  env?: Record<string, string>;
  input?: string;
  /** The limits that bound its time and what it prints. */
  time: LimitName;
  output: LimitName;
}

/** The program could not do the work. The message is its own, or names a limit. */
export class ProgramError extends Error {
  constructor(
    message: string,
    /** The limit that ended it, if one did. That is the run's `time` when it took too long, which may not recur. */
    readonly limit?: LimitName,
  ) {
    super(message);
  }
}

const INHERITED = ['PATH', 'HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY', 'https_proxy', 'http_proxy', 'no_proxy'];
const MAX_STDERR = 16 * 1024;
const NOT_FOUND = 127;

// The limits are in KiB, in blocks of 512 bytes and in seconds. A system that will not set one still runs the program.
// With XFSZ ignored, a file that grows too large is an error that the program names.
const BOUNDED =
  'trap "" XFSZ; ulimit -d "$1" 2>/dev/null; ulimit -f "$2" 2>/dev/null; ulimit -t "$3"; shift 3; exec "$@"';

/** Runs other programs on users' input: with none of our environment or settings, and within the limits. */
export class Programs {
  private readonly inherited: NodeJS.ProcessEnv;

  constructor(
    env: NodeJS.ProcessEnv,
    private readonly limits: Limits,
    private readonly signal: AbortSignal,
  ) {
    this.inherited = Object.fromEntries(INHERITED.map((name) => [name, env[name]]));
  }

  async inScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), 'outfitter-'));
    try {
      return await work(folder);
    } finally {
      await rm(folder, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /** Resolves to what it printed. */
  async run({ program, args, folder, env, input, time, output }: ProgramRun): Promise<Buffer> {
    const { limits, signal } = this;
    signal.throwIfAborted();
    // The timer below comes first. This ends a runaway whose controller has been killed.
    const cpuSeconds = Math.ceil(limits[time] / 1000) * availableParallelism() + 1;
    const bounds = [limits.maxRenderMemoryMib * 1024, Math.ceil(limits.maxSourceBytes / 512), cpuSeconds].map(String);
    const child = spawn('/bin/sh', ['-c', BOUNDED, 'sh', ...bounds, program, ...args], {
      cwd: folder,
      env: { ...this.inherited, HOME: folder, TMPDIR: folder, LC_ALL: 'C', ...env },
      // In a group of its own, so that its children end with it.
      detached: true,
    });
    const seen = { chunks: [] as Buffer[], bytes: 0, stderr: '', exceeded: undefined as LimitName | undefined };
    const end = (limit?: LimitName): void => {
      seen.exceeded ??= limit;
      try {
        if (child.pid) process.kill(-child.pid, 'SIGKILL');
      } catch {
        // It has ended already.
      }
    };
    const stop = (): void => end();
    const timer = setTimeout(() => end(time), limits[time]);
    signal.addEventListener('abort', stop);
    child.stdout.on('data', (chunk: Buffer) =>
      (seen.bytes += chunk.length) > limits[output] ? end(output) : seen.chunks.push(chunk),
    );
    child.stderr.on('data', (chunk: Buffer) => (seen.stderr = (seen.stderr + chunk.toString()).slice(0, MAX_STDERR)));
    child.stdin.on('error', () => undefined).end(input);
    const code = await new Promise<number | string | null>((resolve, reject) => {
      child.once('close', (status, ending) => resolve(status ?? ending)).once('error', reject);
    }).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
    });
    signal.throwIfAborted();
    if (code === 0 && !seen.exceeded) return Buffer.concat(seen.chunks);
    const limit = seen.exceeded ?? limitIn(seen.stderr);
    if (limit) throw new ProgramError(overLimit(limit, limits), limit);
    if (code === NOT_FOUND) throw new ProgramError(`the program ${program} is not on the PATH`);
    throw new ProgramError(tidy(seen.stderr.replaceAll(folder, '.')) || `${program} ended with ${code}`);
  }
}

function limitIn(said: string): LimitName | undefined {
  if (/file too large/i.test(said)) return 'maxSourceBytes';
  return /out of memory|cannot allocate memory/i.test(said) ? 'maxRenderMemoryMib' : undefined;
}

/** One line, without what changes from try to try, so that a status which quotes it is not rewritten. */
function tidy(stderr: string): string {
  return stderr
    .split('\n')
    .map((line) => line.replace(/^(fatal|error): /i, '').trim())
    .filter(
      (line) =>
        line !== '' &&
        !/^(@+|hint:|warning:|level=|time=|Use --debug|Please make sure|and the repository exists)/i.test(line),
    )
    .join(' ')
    .replace(/ after \d+ ms|[\d.]+:\d+->/g, '');
}
