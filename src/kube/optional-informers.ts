import type { KubeObject } from '../api/object.js';
import { LoadingCache } from '../lib/cache.js';
import { ApiError, hasCode } from './errors.js';
import { Informer, type InformerOptions } from './informer.js';

/** Informers for kinds whose rights are optional. Each starts when it is first needed, and only if its kind may be listed. */
export class OptionalInformers {
  private readonly informers: LoadingCache<Informer<KubeObject> | ApiError>;

  /** A refusal is remembered for `retryMs`. */
  constructor(
    private readonly signal: AbortSignal,
    retryMs: number,
  ) {
    this.informers = new LoadingCache(100, (result) => (result instanceof ApiError ? { ttl: retryMs } : {}));
  }

  /** Resolves to the synced informer of that name, or to the server's 403. `prepare` is called once, before it starts. */
  open(
    options: InformerOptions<KubeObject>,
    prepare: (informer: Informer<KubeObject>) => void,
  ): Promise<Informer<KubeObject> | ApiError> {
    return this.informers.fetch(options.name, async () => {
      try {
        const path = await options.locate();
        if (path) await options.client.request('GET', path, { metadata: 'list', query: { limit: '1' } });
      } catch (error) {
        if (hasCode(error, 403)) return error;
        throw error;
      }
      const informer = new Informer(options);
      prepare(informer);
      void informer.run(this.signal);
      await informer.synced;
      return informer;
    });
  }
}
