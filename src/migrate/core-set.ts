// Converts Cluster API's own ClusterResourceSets.
import { CORE_GROUP, type CoreSet } from '../api/core-set.js';
import { Annotation } from '../api/names.js';
import { isAnnotated } from '../api/object.js';
import { buildMirrorSpec } from '../fleet/adoption.js';
import { APPLY_SETS, kubectlLines, waitForSets } from './shell.js';
import { newConversion, type Conversion, type Procedure, type WrittenName } from './conversion.js';

export function fromCoreSet(core: CoreSet): Conversion {
  const spec = buildMirrorSpec(core);
  const notes: string[] = [];
  if (!spec.clusterSelector) notes.push('Its empty selector matches no Cluster, so it is left out');
  if (spec.strategy === 'Reconcile')
    notes.push('Drift is repaired from now on. To keep things as they were, add driftPolicy: Ignore');
  if (isAnnotated(core, Annotation.paused) && !isAnnotated(core, Annotation.adopted))
    notes.push('It is paused. The new set is not, unless you add suspend: true');
  return newConversion(core, spec, { obstacles: [], notes });
}

export function coreSteps(sets: WrittenName[]): Procedure {
  const kind = `clusterresourcesets.${CORE_GROUP}`;
  return {
    title: 'Core sets',
    steps: [
      {
        text: 'Have Outfitter adopt them. Do not skip this: deleting a core set that was never adopted deletes its sources.',
        commands: kubectlLines(sets, (name) => `annotate ${kind} ${name} ${Annotation.adopt}=true`),
      },
      { text: 'Wait until the sets are ready.', commands: waitForSets(sets) },
      { text: 'Apply these sets.', commands: [APPLY_SETS] },
      { text: 'Delete the core sets.', commands: kubectlLines(sets, (name) => `delete ${kind} ${name}`) },
    ],
  };
}
