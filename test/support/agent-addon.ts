import { configMap, manifests } from './scenario.js';

/** The files of a catalog with the add-on `agent`. Each version is a pair: its number, and its range of Kubernetes versions. */
export const agentCatalog = (...versions) => ({
  'agent/addon.yaml': JSON.stringify({
    name: 'agent',
    description: 'An agent',
    versions: versions.map(([version, kubernetes]) => ({ version, kubernetes, values: { version } })),
  }),
  'agent/templates/a.yaml.hbs': manifests(configMap('agent', { version: '{{values.version}}' })),
});

/** A set with that add-on, from the catalog `platform`. */
export const AGENT = { resources: [{ kind: 'Addon', name: 'agent', version: '*', catalog: 'platform' }] };
