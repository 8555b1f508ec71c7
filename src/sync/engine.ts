import type { FleetIndex } from '../fleet/fleet-index.js';
import type { ClusterRenderer } from '../render/cluster-renderer.js';
import type { RevisionReader } from '../revisions/reader.js';
import type { Assignments } from '../rollout/assignments.js';
import type { Gate } from './gates/gates.js';

/** What the controller and `outfitter diff` each give the engine. */
export interface Engine {
  fleet: FleetIndex;
  renderer: ClusterRenderer;
  revisions: RevisionReader;
  assignments: Pick<Assignments, 'of'>;
  gates: readonly Gate[];
}
