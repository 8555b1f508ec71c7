// A set's large files and objects are the same for most of its clusters. They cross between the threads once, and not for each.
import { LRUCache } from 'lru-cache';
import type { Content, RenderedObject, RenderJob, RenderResult, SourceFile } from '../manifests/job.js';

/** A render, as it is sent to a thread. */
export interface RenderTask {
  /** A file that has been sent before has an empty `text`. */
  job: RenderJob;
  /** The digests of those files. */
  omitted: string[];
  /** The hashes of the objects whose bodies need not be sent back. */
  held: string[];
}

/** The thread lacks a text that was left out. */
export const RESEND = { resend: true } as const;

export type RenderReply = RenderResult | typeof RESEND;

/** In characters. Copying a smaller text costs less than keeping track of it. */
const LARGE = 2048;
const TEXTS_SIZE = 32 * 1024 * 1024;
const BODIES_SIZE = 64 * 1024 * 1024;
const MAX_DIGESTS = 20_000;
const BODIES_MS = 5 * 60_000;

/** The main thread's side. */
export class TaskSender {
  private readonly sent = new LRUCache<string, true>({ max: MAX_DIGESTS });
  /** By set: the large bodies of its last result, by hash. */
  private readonly bodies = new LRUCache<string, Map<string, string>>({
    maxSize: BODIES_SIZE,
    ttl: BODIES_MS,
    ttlAutopurge: true,
  });

  /** `ownSize` counts the bodies that the result does not share with the one before it. */
  async render(
    set: string,
    job: RenderJob,
    send: (task: RenderTask) => Promise<RenderReply>,
  ): Promise<{ result: RenderResult; ownSize: number }> {
    const known = this.bodies.get(set) ?? new Map<string, string>();
    const [held, omitted] = [[...known.keys()], [] as string[]];
    const light = withFiles(job, (file) => {
      if (file.text.length < LARGE) return file;
      const isSent = this.sent.get(file.digest);
      if (isSent) omitted.push(file.digest);
      else this.sent.set(file.digest, true);
      return isSent ? { ...file, text: '' } : file;
    });
    const first = await send({ job: light, omitted, held });
    const result = 'resend' in first ? ((await send({ job, omitted: [], held })) as RenderResult) : first;
    if (!('objects' in result)) return { result, ownSize: 0 };
    const ownSize = sizeOfBodies(result.objects);
    for (const object of result.objects) object.body ||= known.get(object.hash) ?? '';
    const shareable = result.objects.filter(isShareable);
    const bodies = new Map(shareable.map(({ hash, body }) => [hash, body]));
    if (bodies.size > 0) this.bodies.set(set, bodies, { size: sizeOfBodies(shareable) });
    return { result, ownSize };
  }
}

/** A rendering thread's side. */
export class TaskReceiver {
  private readonly texts = new LRUCache<string, string>({
    maxSize: TEXTS_SIZE,
    sizeCalculation: ({ length }) => length,
  });

  answer({ job, omitted, held }: RenderTask, render: (job: RenderJob) => RenderResult): RenderReply {
    const texts = new Map(omitted.map((digest) => [digest, this.texts.get(digest)]));
    if ([...texts.values()].includes(undefined)) return RESEND;
    const result = render(
      withFiles(job, (file) => {
        if (file.text.length >= LARGE) this.texts.set(file.digest, file.text);
        return file.text ? file : { ...file, text: texts.get(file.digest) ?? '' };
      }),
    );
    if (!('objects' in result)) return result;
    const isHeld = new Set(held);
    const objects = result.objects.map((one) =>
      isShareable(one) && isHeld.has(one.hash) ? { ...one, body: '' } : one,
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
