import PQueue from 'p-queue';

const PARALLEL_REQUESTS = 16;

/** Each item with its result. After an error nothing more starts, and it is thrown once the running work has ended. */
export async function inParallel<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<[T, R][]> {
  const queue = new PQueue({ concurrency: PARALLEL_REQUESTS });
  try {
    return await queue.addAll(items.map((item) => async (): Promise<[T, R]> => [item, await work(item)]));
  } finally {
    queue.clear();
    await queue.onIdle();
  }
}
