// A user's files rarely have every input of a render. This module has a sample Cluster to render for when they have
// none, and tells real mistakes from the problems that a missing input explains.
import type { Cluster } from '../api/cluster.js';
import type { Problem } from '../api/reasons.js';
import type { Severity } from './findings.js';

/** How a diff names the sample. No Cluster can have this name. */
export const SAMPLE_NAME = 'a sample cluster';

/** A Cluster with every standard field set. If a template misses such a field on it, the name is misspelt. */
export const SAMPLE_CLUSTER = {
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

/**
 * Template expressions that the sample lacks, but that a real Cluster, a binding or a Secret may supply; and any call.
 */
const NOT_IN_SAMPLE = /(values|infrastructure|controlPlane|cluster\.(labels|annotations|variables))\b|^\(/;

/** Template expressions that providers fill in, so that a Cluster in a file lacks them. */
const SET_BY_PROVIDERS = /\b(cluster\.endpoint|infrastructure|controlPlane)\b/;

/**
 * Whether a problem on the sample would occur on a real cluster too: a misspelt name, malformed input or a bad patch.
 */
export function isTrueBeyondSample({ missing, malformed = false, origin }: Problem): boolean {
  if (missing !== undefined) return !NOT_IN_SAMPLE.test(missing);
  return malformed || origin?.field?.name === 'patches';
}

/**
 * Secrets, catalogs, values and provider objects are often stored outside the repository, so their absence only warns.
 */
export function judgeSeverity({ reason, origin, missing = '' }: Problem): Severity {
  if (origin?.isChart) return reason === 'SourceNotFound' ? 'warning' : 'error';
  if (reason === 'SourceNotFound') {
    const isValueFile = origin?.valueFile !== undefined || origin?.field?.name === 'valueFiles';
    const isExpectedInFiles = isValueFile || ['ConfigMap', 'Addon'].includes(origin?.entry?.kind ?? '');
    return isExpectedInFiles ? 'error' : 'warning';
  }
  if (reason === 'FetchFailed' || reason === 'WaitingForCluster') return 'warning';
  return SET_BY_PROVIDERS.test(missing) ? 'warning' : 'error';
}
