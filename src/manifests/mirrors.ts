// Redirects chart repositories and container images to mirrors.
import type { Mirror } from '../api/layers.js';
import { isJsonObject, type Json, type JsonObject } from '../lib/json.js';
import { withoutFinalSlashes } from '../lib/urls.js';

/** Lists of mirrors, such as the controller's and then each layer's. The last list that has a match counts. */
export type MirrorLists = readonly (readonly Mirror[])[];

const SCHEME = /^[a-z]+:\/\//;
const CONTAINER_LISTS = new Set(['containers', 'initContainers', 'ephemeralContainers']);

/** The address of a chart repository at its mirror. A mirror with no scheme of its own gets the repository's. */
export function mirroredRepository(repository: string, mirrors: readonly Mirror[]): string {
  const scheme = SCHEME.exec(repository)?.[0] ?? '';
  const fitting = mirrors.filter(({ from }) => (SCHEME.exec(from)?.[0] ?? scheme) === scheme);
  const mirrored = redirect(repository.replace(SCHEME, ''), fitting);
  if (mirrored === undefined) return repository;
  return SCHEME.test(mirrored) ? mirrored : scheme + mirrored;
}

export function mirroredImage(image: string, lists: MirrorLists): string {
  for (const mirrors of lists.toReversed()) {
    const fitting = mirrors.filter(({ from }) => !from.startsWith('http://') && !from.startsWith('https://'));
    const mirrored = redirect(withRegistry(image), fitting);
    if (mirrored !== undefined) return mirrored.replace(SCHEME, '');
  }
  return image;
}

/** The image of each container, anywhere in the object. */
export function listImages(object: JsonObject): string[] {
  const images: string[] = [];
  withImages(object, (image) => {
    images.push(image);
    return image;
  });
  return images;
}

/** A copy of the object in which each container has the image that `change` gives it. */
export function withImages(object: JsonObject, change: (image: string) => string): JsonObject {
  const visit = (value: Json, isContainer: boolean): Json => {
    if (Array.isArray(value)) return value.map((item) => visit(item, isContainer));
    if (!isJsonObject(value)) return value;
    const entries = Object.entries(value).map(([key, item]): [string, Json] =>
      isContainer && key === 'image' && typeof item === 'string'
        ? [key, change(item)]
        : [key, visit(item, CONTAINER_LISTS.has(key))],
    );
    return Object.fromEntries(entries);
  };
  return visit(object, false) as JsonObject;
}

/** The address at the mirror with the longest matching prefix. Undefined if no mirror matches. */
function redirect(address: string, mirrors: readonly Mirror[]): string | undefined {
  const [best] = mirrors
    .map(({ from, to }) => ({ from: withoutFinalSlashes(from.replace(SCHEME, '')), to: withoutFinalSlashes(to) }))
    .filter(({ from }) => startsWithSegments(address, from))
    .sort((a, b) => b.from.length - a.from.length);
  return best && best.to + address.slice(best.from.length);
}

/** A prefix must end where a path segment does. A tag or a digest may follow a path, but a port may not follow a host. */
function startsWithSegments(address: string, prefix: string): boolean {
  const boundary = prefix.includes('/') ? /^($|[/:@])/ : /^($|\/)/;
  return address.startsWith(prefix) && boundary.test(address.slice(prefix.length));
}

/** Spells out the default registry: `nginx` becomes `docker.io/library/nginx`. */
function withRegistry(image: string): string {
  const [first = '', ...rest] = image.split('/');
  if (rest.length === 0) return `docker.io/library/${image}`;
  return /[.:]/.test(first) || first === 'localhost' ? image : `docker.io/${image}`;
}
