// A set's large files and objects are the same for most of its clusters. They cross between the threads once, and not for each.
import { LRUCache } from 'lru-cache';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import type { Content, RenderedObject, RenderJob, RenderResult, SourceFile } from '../manifests/job.js';

/** A render, as it is sent to a thread. */
export interface RenderTask {
  /** A file that has been sent before has an empty `text`. */
  job: RenderJob;
  /** The digests of those files. */
  omitted: string[];
  /** The hashes of the objects whose bodies need not be sent back. */
  knownBodies: string[];
}

/** A thread's reply if it lacks a text that was left out. */
const RESEND = { resend: true } as const;

export type RenderReply = RenderResult | typeof RESEND;

/** The length from which a text is tracked. Copying a shorter one costs less than tracking it. */
const LARGE = 2048;
const MAX_DIGESTS = 20_000;
/** A text that has not been used for this long is sent again. */
const TEXTS_MS = 60_000;
const BODIES_MS = 5 * 60_000;

/** The main thread's side: it leaves out the texts that it has sent before, and fills in the bodies that it has already. */
export class TaskSender {
  private readonly sent = new LRUCache<string, true>({ max: MAX_DIGESTS, ttl: TEXTS_MS / 2, updateAgeOnGet: true });
  /** By set: the large bodies of its last result, by hash. */
  private readonly bodies = new LoadingCache<Map<string, string>>(IN_MEMORY_BOUND);

  /** `ownSize` counts the bodies that the result does not share with the one before it. */
  async render(
    set: string,
    job: RenderJob,
    send: (task: RenderTask) => Promise<RenderReply>,
  ): Promise<{ result: RenderResult; ownSize: number }> {
    const known = this.bodies.get(set) ?? new Map<string, string>();
    const knownBodies = [...known.keys()];
    const first = await send({ ...this.withoutSentTexts(job), knownBodies });
    const result = 'resend' in first ? ((await send({ job, omitted: [], knownBodies })) as RenderResult) : first;
    if (!('objects' in result)) return { result, ownSize: 0 };
    const ownSize = sizeOfBodies(result.objects);
    for (const object of result.objects) object.body ||= known.get(object.hash) ?? '';
    this.rememberBodies(set, result.objects);
    return { result, ownSize };
  }

  private withoutSentTexts(job: RenderJob): Pick<RenderTask, 'job' | 'omitted'> {
    const omitted: string[] = [];
    const lighter = withFiles(job, (file) => {
      if (file.text.length < LARGE) return file;
      if (this.sent.get(file.digest)) {
        omitted.push(file.digest);
        return { ...file, text: '' };
      }
      this.sent.set(file.digest, true);
      return file;
    });
    return { job: lighter, omitted };
  }

  private rememberBodies(set: string, objects: readonly RenderedObject[]): void {
    const shareable = objects.filter(isShareable);
    const bodies = new Map(shareable.map(({ hash, body }) => [hash, body]));
    if (bodies.size > 0) this.bodies.set(set, bodies, { size: sizeOfBodies(shareable), ttl: BODIES_MS });
  }
}

/** A rendering thread's side: it fills in the texts that were left out, and leaves out the bodies that the sender has. */
export class TaskReceiver {
  private readonly texts = new LoadingCache<string>(IN_MEMORY_BOUND, ({ length }) => ({ size: length, ttl: TEXTS_MS }));

  answer({ job, omitted, knownBodies }: RenderTask, render: (job: RenderJob) => RenderResult): RenderReply {
    const texts = new Map(omitted.map((digest) => [digest, this.texts.renew(digest)]));
    if ([...texts.values()].includes(undefined)) return RESEND;
    const result = render(
      withFiles(job, (file) => {
        if (file.text.length >= LARGE) this.texts.set(file.digest, file.text);
        return file.text ? file : { ...file, text: texts.get(file.digest) ?? '' };
      }),
    );
    if (!('objects' in result)) return result;
    const known = new Set(knownBodies);
    const objects = result.objects.map((object) =>
      isShareable(object) && known.has(object.hash) ? { ...object, body: '' } : object,
    );
    return { ...result, objects };
  }
}

export function sizeOfBodies(objects: readonly RenderedObject[]): number {
  return objects.reduce((sum, { body }) => sum + body.length, 0);
}

/** The hash of an object with generated values does not cover them. */
function isShareable({ body, generated }: RenderedObject): boolean {
  return body.length >= LARGE && !generated;
}

function withFiles(job: RenderJob, change: <F extends SourceFile>(file: F) => F): RenderJob {
  const changed = <C extends Pick<Content, 'files'>>(content: C): C => ({
    ...content,
    files: content.files.map(change),
  });
  const charts = Object.entries(job.charts ?? {}).map(
    ([place, output]) => [place, { ...changed(output), again: output.again?.map(change) }] as const,
  );
  return {
    ...job,
    sources: job.sources.map((source) =>
      'versions' in source ? { ...source, versions: source.versions.map(changed) } : changed(source),
    ),
    charts: Object.fromEntries(charts),
  };
}
