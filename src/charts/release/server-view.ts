import semver from 'semver';
import { droppedBy } from '../../api/dropped-apis.js';
import { withV } from '../../api/kubernetes-versions.js';
import type { Discovery } from '../../kube/discovery.js';

/** What a chart is told of its cluster: the Kubernetes version, and the APIs that exist. */
export interface ServerView {
  version: string;
  discovery: Pick<Discovery, 'everything' | 'serves'>;
}

/** For a render with no cluster to ask. Helm then assumes its built-in APIs. */
export const NO_DISCOVERY: ServerView['discovery'] = {
  everything: () => Promise.resolve([]),
  serves: () => Promise.resolve(false),
};

/** The server as it would be at the Kubernetes version `upgradedTo`, without the APIs which that version drops. */
export function asUpgraded(server: ServerView, upgradedTo: string | undefined): ServerView {
  if (upgradedTo === undefined) return server;
  const survives = (api: string): boolean => !droppedBy(api, upgradedTo);
  return {
    version: withV(semver.coerce(upgradedTo)?.version ?? upgradedTo),
    discovery: {
      everything: async (fresh) => (await server.discovery.everything(fresh)).filter(survives),
      serves: async (api) => survives(api) && (await server.discovery.serves(api)),
    },
  };
}
