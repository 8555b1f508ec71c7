// What a backup tool does to Outfitter's own objects.
import { expect } from 'vitest';

/** Copies the Secrets whose names pass the test. Resolves to a function that puts them back as they are now. */
export async function backUp(server, namespace, isIncluded) {
  const list = async () => (await server.list('Secret', namespace)).filter(({ metadata }) => isIncluded(metadata.name));
  const copies = await list();
  expect(copies).not.toEqual([]);
  return async () => {
    for (const copy of copies) {
      const { uid: _uid, resourceVersion: _version, managedFields: _fields, ...metadata } = copy.metadata;
      const path = await server.path('Secret', metadata.name, namespace);
      const exists = await server.get('Secret', metadata.name, namespace);
      const body = { ...copy, apiVersion: 'v1', kind: 'Secret', metadata };
      await server.client.request(exists ? 'PUT' : 'POST', exists ? path : path.replace(/\/[^/]*$/, ''), { body });
    }
  };
}

/** The Secrets of the management cluster whose names start with `outfitter-` and one of these words. */
export const backUpStored = (s, ...words) =>
  backUp(s.management, s.namespace, (name) => words.some((word) => name.startsWith(`outfitter-${word}-`)));

export async function wipeStatus(s, kind) {
  for (const { metadata } of await s.management.list(kind, s.namespace))
    await s.management.patch(kind, metadata.name, s.namespace, { status: null }, '/status');
}

/** What the controller has written to the scenario's own namespace in a workload cluster. */
export const addonWrites = (s, server = s.a) =>
  server.writes(`/namespaces/${s.id}/`).map(({ verb, name }) => `${verb} ${name}`);
