// Each view's address, filters included, is in the fragment: #/PAGE[/NAMESPACE/NAME][?PARAMETERS]
import { useLayoutEffect, useState } from 'preact/hooks';

export type Params = Partial<Record<string, string>>;

export interface PageRoute {
  page: string;
  /** The `namespace/name` of the page's set or cluster. */
  subject: string;
  params: Params;
}

const TOKEN = 'token';

export function withQuery(path: string, params: Params = {}): string {
  const nonEmpty = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = new URLSearchParams(nonEmpty).toString().replaceAll('%2F', '/');
  return query ? `${path}?${query}` : path;
}

export const fleetHref = (params?: Params): string => withQuery('#/', params);
export const setHref = (key: string, params?: Params): string => withQuery(`#/sets/${encodeKey(key)}`, params);
export const clusterHref = (key: string, params?: Params): string => withQuery(`#/clusters/${encodeKey(key)}`, params);

/** The address of the current view, with these parameters changed. */
export function hereWith(changes: Params): string {
  const [path, params] = splitAddress();
  return withQuery(path, { ...params, ...changes });
}

/**
 * Changes the current address without a new entry in the browser's history, which typing and the like should not fill.
 */
export function replaceParams(changes: Params): void {
  history.replaceState(null, '', hereWith(changes));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** The token that came in the address, until the server has accepted it. It may be from an old link. */
let offeredToken: string | undefined;

/** The tokens to try. The accepted one is in local storage, which only this port's pages can read, and a new tab too. */
export function candidateTokens(): string[] {
  return [...new Set([localStorage.getItem(TOKEN), offeredToken])].filter((token) => typeof token === 'string');
}

export function latestToken(): string {
  return candidateTokens().at(-1) ?? '';
}

export function acceptToken(token: string): void {
  localStorage.setItem(TOKEN, token);
}

export function useRoute(): PageRoute {
  const [route, setRoute] = useState(readRoute);
  useLayoutEffect(() => {
    const update = (): void => setRoute(readRoute());
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}

/** Takes the token out of the address, so that a copied link or a shared screen does not give it away. */
function readRoute(): PageRoute {
  const [path, { token, ...params }] = splitAddress();
  if (token) {
    offeredToken = token;
    history.replaceState(null, '', withQuery(path, params));
  }
  const [, page = '', ...subject] = path.split('/');
  return { page, subject: decodeKey(subject.join('/')), params };
}

function splitAddress(): [path: string, params: Params] {
  const [path, ...query] = location.hash.split('?');
  return [path || '#/', Object.fromEntries(new URLSearchParams(query.join('?')))];
}

function encodeKey(key: string): string {
  return key.split('/').map(encodeURIComponent).join('/');
}

function decodeKey(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
