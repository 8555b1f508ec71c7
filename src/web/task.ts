import type { Clock } from '../runtime/timings.js';
import { describeFault, HttpError } from './errors.js';
import type { TaskStatus } from './protocol.js';

export type ReportProgress<T = never> = (done: number, total: number, soFar?: T) => void;

/**
 * A check that reaches beyond the management cluster. Only one run goes at a time, and its result is remembered until
 * the next.
 */
export class BackgroundTask<T> {
  status: TaskStatus<T> = {};

  constructor(private readonly clock: Clock) {}

  start(work: (progress: ReportProgress<T>) => Promise<T>): TaskStatus<T> {
    if (this.status.running) throw new HttpError(409, 'A check is running already');
    const progress: ReportProgress<T> = (done, total, soFar) => (this.status = { running: { done, total, soFar } });
    progress(0, 0);
    work(progress).then(
      (result) => (this.status = { finished: { time: new Date(this.clock()).toISOString(), result } }),
      (error: unknown) => (this.status = { fault: describeFault(error) }),
    );
    return this.status;
  }
}
