// Redirects chart repositories and container images to mirrors.
import { isJsonObject, type Json, type JsonObject } from '../lib/json.js';

/** Each side is a host with an optional path, and for a chart repository an optional scheme. */
export interface Mirror {
  from: string;
  to: string;
}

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

export function mirroredImage(image: string, mirrors: readonly Mirror[]): string {
  const fitting = mirrors.filter(({ from }) => !from.startsWith('http://') && !from.startsWith('https://'));
  return redirect(withRegistry(image), fitting)?.replace(SCHEME, '') ?? image;
}

/** Redirects the image of each container, anywhere in the object. The object itself is not changed. */
export function withMirroredImages(object: JsonObject, mirrors: readonly Mirror[]): JsonObject {
  const visit = (value: Json, isContainer: boolean): Json => {
    if (Array.isArray(value)) return value.map((item) => visit(item, isContainer));
    if (!isJsonObject(value)) return value;
    const entries = Object.entries(value).map(([key, item]): [string, Json] =>
      isContainer && key === 'image' && typeof item === 'string'
        ? [key, mirroredImage(item, mirrors)]
        : [key, visit(item, CONTAINER_LISTS.has(key))],
    );
    return Object.fromEntries(entries);
  };
  return mirrors.length === 0 ? object : (visit(object, false) as JsonObject);
}

/** The address at the mirror with the longest matching prefix. Undefined if no mirror matches. */
function redirect(address: string, mirrors: readonly Mirror[]): string | undefined {
  const [best] = mirrors
    .map(({ from, to }) => ({ from: from.replace(SCHEME, ''), to }))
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
