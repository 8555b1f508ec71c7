import { API_VERSION } from './names.js';

export const SET_KIND = { apiVersion: API_VERSION, kind: 'ClusterResourceSet', plural: 'clusterresourcesets' } as const;
export const BINDING_KIND = { apiVersion: API_VERSION, kind: 'AddonBinding', plural: 'addonbindings' } as const;
export const CATALOG_KIND = { apiVersion: API_VERSION, kind: 'AddonCatalog', plural: 'addoncatalogs' } as const;
export const APPROVAL_KIND = { apiVersion: API_VERSION, kind: 'AddonApproval', plural: 'addonapprovals' } as const;
