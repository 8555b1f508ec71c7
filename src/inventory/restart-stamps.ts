// A stamp is the value of the Pod template annotation by which `restartOnChange` rolls a workload.
import { createHmac } from 'node:crypto';
import { Annotation } from '../api/names.js';
import { isJsonObject, parseExactJson, valueAt, type JsonObject } from '../lib/json.js';
import { serializeBody, type RenderedObject } from '../manifests/job.js';

/**
 * A stamped workload's hash ends in its stamp, so a repair finds the stamp in the inventory even if no source can be
 * read.
 */
const STAMP_AT_END = /hmac-[0-9a-f]{16}$/;

/**
 * The stamp is keyed because many may read a Pod who may not read its Secrets. A plain digest would let them try every
 * short password.
 */
export function computeStamp(configDigest: string, key: string): string {
  return `hmac-${createHmac('sha256', key).update(configDigest).digest('hex').slice(0, 16)}`;
}

/** The stamp that a text ends in, such as an object's hash. */
export function stampIn(text: string | undefined): string | undefined {
  return STAMP_AT_END.exec(text ?? '')?.[0];
}

/** An object's hash as it would be without `restartOnChange`. */
export function withoutStamp(hash: string): string {
  return hash.replace(STAMP_AT_END, '');
}

/** Puts the stamp on a workload's Pod template. A malformed template is left as it is, for the API server to refuse. */
export function withStamp<T extends Pick<RenderedObject, 'body' | 'hash'>>(workload: T, stamp: string): T {
  const { metadata, ...rest } = parseExactJson(workload.body) as JsonObject;
  const template = valueAt(rest, 'spec', 'template');
  const podMetadata = valueAt(template, 'metadata') ?? {};
  const annotations = valueAt(podMetadata, 'annotations') ?? {};
  if (!isJsonObject(template) || !isJsonObject(podMetadata) || !isJsonObject(annotations)) return workload;
  template.metadata = { ...podMetadata, annotations: { ...annotations, [Annotation.configDigest]: stamp } };
  return { ...workload, body: serializeBody(metadata as JsonObject, rest), hash: workload.hash + stamp };
}
