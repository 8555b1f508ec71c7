export interface ResourceType {
  apiVersion: string;
  plural: string;
}

export const SECRETS = { apiVersion: 'v1', plural: 'secrets' } as const;
export const CONFIG_MAPS = { apiVersion: 'v1', plural: 'configmaps' } as const;
export const NAMESPACES = { apiVersion: 'v1', plural: 'namespaces' } as const;
export const CRDS = { apiVersion: 'apiextensions.k8s.io/v1', plural: 'customresourcedefinitions' } as const;

export function groupVersionPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** The path of one object or, without a name, of a collection. */
export function pathOf(type: ResourceType, { namespace, name }: { namespace?: string; name?: string } = {}): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  const object = name === undefined ? '' : `/${encodeURIComponent(name)}`;
  return `${groupVersionPath(type.apiVersion)}${scope}/${encodeURIComponent(type.plural)}${object}`;
}

/** Whether the path is that of objects, and not of discovery or of a probe. */
export function isResourcePath(path: string): boolean {
  return /^\/(?:api|apis\/[^/]+)\/[^/]+\/[^?]+$/.test(path);
}

/** What discovery says of a kind. */
export interface ServedKind {
  plural: string;
  namespaced: boolean;
}
