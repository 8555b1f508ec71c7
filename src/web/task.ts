import { faultOf, HttpError } from './errors.js';
import type { TaskStatus } from './protocol.js';

export type Progress = (done: number, total: number) => void;

/** Work that reaches beyond the management cluster. One run goes at a time, and its result is kept until the next. */
export class BackgroundTask<T> {
  status: TaskStatus<T> = {};

  start(work: (progress: Progress) => Promise<T>): TaskStatus<T> {
    if (this.status.running) throw new HttpError(409, 'A check is running already');
    const progress: Progress = (done, total) => (this.status = { running: { done, total } });
    progress(0, 0);
    work(progress).then(
      (result) => (this.status = { finished: { time: new Date().toISOString(), result } }),
      (error: unknown) => (this.status = { fault: faultOf(error) }),
    );
    return this.status;
  }
}
