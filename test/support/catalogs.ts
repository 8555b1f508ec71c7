import { expect } from 'vitest';
import { API, condition, configMap, eventually, manifests } from './scenario.js';

export const ADDON = 'name: agent\ndescription: An agent\nvalues: {level: 1}\nversions: [{version: 1.0.0}]\n';
export const settings = (release) => `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {release: "${release}", cluster: "{{cluster.name}}"}
`;
export const FILES = {
  'README.md': { link: 'elsewhere' },
  'addons/docs/notes.yaml': 'not: [an add-on',
  'addons/agent/addon.yaml': ADDON,
  'addons/agent/templates/settings.yaml.hbs': settings('first'),
  'addons/agent/templates/nested/plain.yaml': manifests(configMap('plain')),
};
export const release = (name) => ({ 'addons/agent/templates/settings.yaml.hbs': settings(name) });

export async function catalog(s, remotes, git = {}, access = remotes.access) {
  const spec = {
    git: { url: remotes.gitUrl, path: 'addons', secretRef: await s.secretRef(access), ...git },
    interval: '1s',
  };
  await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name('catalog') }, spec });
  // Left behind, it would go on asking a port that may be someone else's by then.
  remotes.stops.unshift(() => s.delete('AddonCatalog', 'catalog'));
}

export const useAgent = (s, spec = {}) =>
  s.set({
    prune: true,
    resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: s.name('catalog') }],
    ...spec,
  });

export function catalogSays(s, reason, text = '') {
  return eventually(async () => {
    const found = await s.get('AddonCatalog', 'catalog');
    expect(condition(found)).toMatchObject({
      reason,
      message: expect.stringContaining(text),
      observedGeneration: found.metadata.generation,
    });
    return found.status;
  });
}
