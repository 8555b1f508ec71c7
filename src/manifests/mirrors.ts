import { isJsonObject, type Json, type JsonObject } from '../lib/json.js';

/** Each side is a host with an optional path, and for a chart repository an optional scheme. */
export interface Mirror {
  from: string;
  to: string;
}

const SCHEME = /^[a-z]+:\/\//;
const CONTAINER_LISTS = new Set(['containers', 'initContainers', 'ephemeralContainers']);

/** A mirror with no scheme of its own keeps the repository's. */
export function mirroredRepository(repository: string, mirrors: readonly Mirror[]): string {
  const scheme = SCHEME.exec(repository)?.[0] ?? '';
  const fitting = mirrors.filter(({ from }) => (SCHEME.exec(from)?.[0] ?? scheme) === scheme);
  const mirrored = redirect(repository.replace(SCHEME, ''), fitting);
  return mirrored === undefined ? repository : SCHEME.test(mirrored) ? mirrored : scheme + mirrored;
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

/** The longest match wins, and a match ends at the end of a path segment. */
function redirect(address: string, mirrors: readonly Mirror[]): string | undefined {
  const [best] = mirrors
    .map(({ from, to }) => ({ from: from.replace(SCHEME, ''), to }))
    .filter(
      ({ from }) =>
        address.startsWith(from) && (from.includes('/') ? /^($|[/:@])/ : /^($|\/)/).test(address.slice(from.length)),
    )
    .sort((a, b) => b.from.length - a.from.length);
  return best && best.to + address.slice(best.from.length);
}

/** `nginx` is `docker.io/library/nginx`. */
function withRegistry(image: string): string {
  const [first = '', ...rest] = image.split('/');
  if (rest.length === 0) return `docker.io/library/${image}`;
  return /[.:]/.test(first) || first === 'localhost' ? image : `docker.io/${image}`;
}
