import PQueue from 'p-queue';

export interface QueueOptions {
  concurrency: number;
  progress: (done: number, total: number) => void;
}

/** Does the work for a few clusters at a time, and reports the progress. The results are in the order of `clusters`. */
export function forEachCluster<T, Result>(
  clusters: readonly T[],
  { concurrency, progress }: QueueOptions,
  work: (cluster: T) => Promise<Result>,
): Promise<Result[]> {
  const queue = new PQueue({ concurrency });
  let done = 0;
  queue.on('completed', () => progress(++done, clusters.length));
  return queue.addAll(clusters.map((cluster) => () => work(cluster)));
}
