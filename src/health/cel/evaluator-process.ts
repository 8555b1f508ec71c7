import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import PQueue from 'p-queue';
import { overLimit, type Limits } from '../../api/limits.js';
import { packageFile } from '../../lib/package-files.js';
import { messageOf } from '../../lib/text.js';
import type { CelTask, Reply } from './worker.js';

const WORKER = packageFile('dist/workers/cel.js');
const IDLE_MS = 60_000;

/** The time allowed beyond the limit, for the program's start and for a step that it cannot interrupt. */
const GRACE_MS = 15_000;

/** Node.js needs this beside its heap, mostly for stacks that it never touches. */
const OVERHEAD_MIB = 256;

// Byte arrays lie outside the heap, so the heap's limit is not enough. A core dump would contain the objects.
const BOUNDED = 'ulimit -c 0; ulimit -d "$1" 2>/dev/null; shift; exec "$@"';

/** V8 ends with one of these signals when it runs out of memory. */
const OUT_OF_MEMORY_SIGNALS = ['SIGABRT', 'SIGTRAP', 'SIGSEGV'];

/** A task has `failed` if it went over a limit, or if its process ended or could not start. */
export type TaskOutcome = ({ state: 'answered' } & Required<Reply>) | { state: 'failed'; why: string };

/**
 * Runs tasks one at a time, in a process that is started on demand. A thread would not do: when a single allocation
 * goes far past a thread's heap limit, as `split` of a long string does, V8 aborts the whole process.
 */
export class EvaluatorProcess {
  private readonly queue = new PQueue({ concurrency: 1 });
  private child: ChildProcess | undefined;
  private idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly limits: Limits,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.stop());
  }

  run(task: CelTask): Promise<TaskOutcome> {
    return this.queue.add(async () => {
      this.signal.throwIfAborted();
      clearTimeout(this.idle);
      this.child ??= this.start();
      const outcome = await this.ask(this.child, task);
      this.signal.throwIfAborted();
      // An interrupted evaluation may have left the library's caches half written.
      if (outcome.state === 'failed') this.stop();
      else this.idle = setTimeout(() => this.stop(), IDLE_MS).unref();
      return outcome;
    });
  }

  private async ask(child: ChildProcess, task: CelTask): Promise<TaskOutcome> {
    const timeout = this.limits.maxHealthCheckMs;
    const tooLong = failed(overLimit('maxHealthCheckMs', this.limits));
    const done = new AbortController();
    const timer = setTimeout(() => done.abort(), timeout + GRACE_MS);
    const replied = once(child, 'message', done).then(([reply]): TaskOutcome => {
      const { result, cpuMs } = reply as Reply;
      return result ? { state: 'answered', result, cpuMs } : tooLong;
    });
    const ended = once(child, 'exit', done).then(([code, signal]) =>
      OUT_OF_MEMORY_SIGNALS.includes(String(signal))
        ? failed(overLimit('maxHealthCheckMemoryMib', this.limits))
        : failed(`its process ended with ${String(signal ?? code)}`),
    );
    // If the process has gone, its `exit` or `error` says why.
    if (child.connected) child.send({ task, timeout }, () => undefined);
    try {
      return await Promise.race([replied, ended]);
    } catch (error) {
      return done.signal.aborted ? tooLong : failed(`its process cannot be started: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      done.abort();
    }
  }

  private start(): ChildProcess {
    const mib = this.limits.maxHealthCheckMemoryMib;
    // For compiled code Node.js 24 reserves 512 MiB, which would count against the limit on data.
    const node = [process.execPath, '--jitless', `--max-old-space-size=${mib}`, '--max-semi-space-size=4', WORKER];
    const child = spawn('/bin/sh', ['-c', BOUNDED, 'sh', String((mib + OVERHEAD_MIB) * 1024), ...node], {
      env: { TZ: 'UTC' },
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const forget = (): void => {
      if (this.child === child) this.child = undefined;
    };
    return child.on('exit', forget).on('error', forget);
  }

  private stop(): void {
    this.child?.kill('SIGKILL');
    this.child = undefined;
  }
}

function failed(why: string): TaskOutcome {
  return { state: 'failed', why };
}
