// What stands in for the inputs that a user's files lack, and which problems that lack explains.
import type { Cluster } from '../api/cluster.js';
import type { Problem } from '../api/reasons.js';
import type { Severity } from './findings.js';

/** How a diff names the sample. No Cluster can have this name. */
export const SAMPLE_NAME = 'a sample cluster';

/** A Cluster with every standard field set. If a template misses such a field on it, the name is misspelt. */
export const SAMPLE = {
  metadata: { name: 'sample', namespace: 'default', uid: 'sample' },
  spec: {
    clusterNetwork: {
      pods: { cidrBlocks: ['10.244.0.0/16', 'fd00::/56'] },
      services: { cidrBlocks: ['10.96.0.0/12'] },
    },
    controlPlaneEndpoint: { host: 'sample.example.com', port: 6443 },
    infrastructureRef: { kind: 'SampleCluster', name: 'sample' },
    controlPlaneRef: { kind: 'SampleControlPlane', name: 'sample' },
  },
} as Cluster;

/** Template expressions that the sample lacks, but that a real Cluster, a binding or a Secret may supply; and any call. */
const NOT_IN_SAMPLE = /(values|infrastructure|controlPlane|cluster\.(labels|annotations|variables))\b|^\(/;

/** Template expressions that providers fill in, so that a Cluster in a file lacks them. */
const SET_BY_PROVIDERS = /\b(cluster\.endpoint|infrastructure|controlPlane)\b/;

/** Whether a problem on the sample would occur on a real cluster too: a misspelt name, malformed input or a bad patch. */
export function isTrueBeyondSample({ missing, malformed = false, origin }: Problem): boolean {
  return missing === undefined ? malformed || origin?.field?.name === 'patches' : !NOT_IN_SAMPLE.test(missing);
}

/** Secrets, catalogs, values and provider objects are often kept outside the repository, so their absence only warns. */
export function severityOf({ reason, origin, missing = '' }: Problem): Severity {
  if (origin?.isChart) return reason === 'SourceNotFound' ? 'warning' : 'error';
  if (reason === 'SourceNotFound')
    return ['ConfigMap', 'Addon'].includes(origin?.entry?.kind ?? '') ? 'error' : 'warning';
  return reason === 'FetchFailed' || reason === 'WaitingForCluster' || SET_BY_PROVIDERS.test(missing)
    ? 'warning'
    : 'error';
}
