import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { overLimit, type LimitName, type Limits } from '../api/limits.js';

export interface ProgramRun {
  program: 'git' | 'helm' | 'kustomize' | 'sops';
  args: string[];
  /** A scratch folder, which is also its home. */
  folder: string;
  env?: Record<string, string>;
  input?: string | Uint8Array;
  /** If set, the program gets an empty PATH, so that it finds no other program to run. */
  isAlone?: boolean;
  /** The limits that bound its time and what it prints. */
  time: LimitName;
  output: LimitName;
}

/** Git, Helm, kustomize or sops failed. The message is Outfitter's own, and safe to show. */
export class ProgramError extends Error {
  constructor(
    message: string,
    /** `transient`: the same input may succeed next time. */
    readonly kind: 'lasting' | 'transient' = 'lasting',
  ) {
    super(message);
  }

  /** The `retry` of a Problem that reports this error. */
  get retry(): 'backoff' | undefined {
    return this.kind === 'transient' ? 'backoff' : undefined;
  }
}

/** A program has said why it failed. Its words may repeat any of its input, so they are secret unless it is known to be safe. */
export class ProgramReport extends ProgramError {
  /** A `#` field, so that a log of the error does not show it. */
  readonly #output: string;

  constructor(program: string, output: string) {
    super(`${program} failed`);
    this.#output = output;
  }

  secretOutput(): string {
    return this.#output;
  }
}

const INHERITED = ['PATH', 'HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY', 'https_proxy', 'http_proxy', 'no_proxy'];
const MAX_STDERR = 1024 * 1024;
const NOT_FOUND = 127;

// The limits are in KiB, in blocks of 512 bytes and in seconds. A system that cannot set one still runs the program.
// With XFSZ ignored, a file that grows too large is an error that the program reports.
const BOUNDED = 'trap "" XFSZ; ulimit -d "$1" 2>/dev/null; ulimit -f "$2" 2>/dev/null; ulimit -t "$3"; shift 3';
const ALONE = `found=$(command -v "$1") || exit ${NOT_FOUND}; shift; PATH= exec "$found" "$@"`;

/** How a program ended. */
interface ProgramExit {
  /** The exit status, or the name of the signal that ended it. */
  code: number | string | null;
  stdout: Buffer[];
  stderr: string;
  /** The limit for which it was killed, if any. */
  exceeded?: LimitName;
}

/** Runs other programs on users' input: with none of our environment or settings, and within the limits. */
export class Programs {
  readonly inherited: NodeJS.ProcessEnv;

  constructor(
    env: NodeJS.ProcessEnv,
    private readonly limits: Limits,
    readonly signal: AbortSignal,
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

  /** Resolves to what the program printed. */
  async run(run: ProgramRun): Promise<Buffer> {
    this.signal.throwIfAborted();
    const exit = await this.supervise(this.spawnBounded(run), run);
    this.signal.throwIfAborted();
    if (exit.code === 0 && !exit.exceeded) return Buffer.concat(exit.stdout);
    throw this.explainFailure(run, exit);
  }

  private spawnBounded({ program, args, folder, env, isAlone, time }: ProgramRun): ChildProcessWithoutNullStreams {
    const { limits } = this;
    // The timer in `supervise` normally fires first. The CPU limit ends a runaway after the controller has been killed.
    const cpuSeconds = Math.ceil(limits[time] / 1000) * availableParallelism() + 1;
    const bounds = [limits.maxRenderMemoryMib * 1024, Math.ceil(limits.maxSourceBytes / 512), cpuSeconds].map(String);
    const script = `${BOUNDED}; ${isAlone ? ALONE : 'exec "$@"'}`;
    return spawn('/bin/sh', ['-c', script, 'sh', ...bounds, program, ...args], {
      cwd: folder,
      env: { ...this.inherited, HOME: folder, TMPDIR: folder, LC_ALL: 'C', ...env },
      // A process group of its own, so that its children end with it.
      detached: true,
    });
  }

  /** Feeds the program and collects its output. Kills it at a limit, or when the signal aborts. */
  private async supervise(
    child: ChildProcessWithoutNullStreams,
    { input, time, output }: ProgramRun,
  ): Promise<ProgramExit> {
    const { limits, signal } = this;
    const stdout: Buffer[] = [];
    let stdoutBytes = 0;
    let stderr = '';
    let exceeded: LimitName | undefined;
    const kill = (): void => killGroup(child.pid);
    const killFor = (limit: LimitName): void => {
      exceeded ??= limit;
      kill();
    };
    const timer = setTimeout(() => killFor(time), limits[time]);
    signal.addEventListener('abort', kill);
    child.stdout.on('data', (chunk: Buffer) => {
      stdoutBytes += chunk.length;
      if (stdoutBytes > limits[output]) killFor(output);
      else stdout.push(chunk);
    });
    child.stderr.on('data', (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(0, MAX_STDERR)));
    child.stdin.on('error', () => undefined).end(input);
    const code = await new Promise<ProgramExit['code']>((resolve, reject) => {
      child.once('close', (status, ending) => resolve(status ?? ending)).once('error', reject);
    }).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener('abort', kill);
    });
    return { code, stdout, stderr, exceeded };
  }

  private explainFailure({ program, folder, time }: ProgramRun, { code, stderr, exceeded }: ProgramExit): ProgramError {
    const limit = exceeded ?? limitIn(stderr);
    const mayPassLater = limit === time || limit === 'maxRenderMemoryMib';
    if (limit) return new ProgramError(overLimit(limit, this.limits), mayPassLater ? 'transient' : 'lasting');
    if (code === NOT_FOUND) return new ProgramError(`the program ${program} is not on the PATH`, 'transient');
    const report = tidy(stderr.replaceAll(folder, '.'));
    // A program that was killed from outside says nothing.
    return report ? new ProgramReport(program, report) : new ProgramError(`${program} ended with ${code}`, 'transient');
  }
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // The program has ended already.
  }
}

/**
 * Turns an error of this machine, such as a full disk, into a ProgramError that blames neither the chart nor its
 * repository. The message leaves out the scratch folder's name, which differs in each try. Other errors are rethrown.
 */
export function asProgramError(error: unknown): ProgramError {
  if (error instanceof ProgramError) return error;
  const { errno, syscall } = error as NodeJS.ErrnoException;
  const [code, cause] = getSystemErrorMap().get(errno ?? 0) ?? [];
  if (!syscall || !code) throw error;
  const failure = syscall.startsWith('spawn') ? 'start a program' : 'use its temporary folder';
  return new ProgramError(`Outfitter cannot ${failure}: ${cause} (${code})`, 'transient');
}

function limitIn(stderr: string): LimitName | undefined {
  if (/file too large/i.test(stderr)) return 'maxSourceBytes';
  return /out of memory|cannot allocate memory/i.test(stderr) ? 'maxRenderMemoryMib' : undefined;
}

/** Makes one line of a program's errors, without what changes from try to try, so that a status which quotes it is not rewritten. */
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
