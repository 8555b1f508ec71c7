// Generates the CustomResourceDefinitions from the schemas in this folder.
import { stringify } from 'yaml';
import * as z from 'zod';
import { approvalSpec, approvalStatus } from './approvals.js';
import { bindingSpec, bindingStatus } from './binding.js';
import { catalogSpec, catalogStatus } from './catalog.js';
import { historySpec } from './history.js';
import {
  APPROVAL_KIND,
  BINDING_KIND,
  CATALOG_KIND,
  GROUP,
  HISTORY_KIND,
  NOTIFIER_KIND,
  SET_KIND,
  VERSION,
} from './names.js';
import { notifierSpec, notifierStatus } from './notifier.js';
import { setSpec, setStatus } from './set.js';

interface Column {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  priority?: number;
}

interface Definition {
  kind: string;
  plural: string;
  shortName: string;
  description: string;
  spec: z.ZodType;
  status?: z.ZodType;
  columns: Column[];
  /** `clusterctl move` moves objects of this kind, and what they own, even though they have no owner. */
  movesAlone: boolean;
  neverPauses?: true;
}

/** `clusterctl move` sees only the kinds whose CRD has this label. */
const CLUSTERCTL = 'clusterctl.cluster.x-k8s.io';

const READY = '.status.conditions[?(@.type=="Ready")]';

const LAST_COLUMNS: Column[] = [
  { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
  { name: 'Reason', type: 'string', jsonPath: `${READY}.reason` },
  { name: 'Paused', type: 'string', jsonPath: '.status.conditions[?(@.type=="Paused")].status' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  { name: 'Message', type: 'string', jsonPath: `${READY}.message`, priority: 1 },
];

export const DEFINITIONS: Definition[] = [
  {
    ...SET_KIND,
    shortName: 'addonset',
    movesAlone: true,
    description: 'A ClusterResourceSet installs add-ons on the Cluster API clusters that it selects.',
    spec: setSpec,
    status: setStatus,
    columns: [
      { name: 'Clusters', type: 'integer', jsonPath: '.status.clusters.matched' },
      { name: 'Updated', type: 'integer', jsonPath: '.status.clusters.updated' },
      { name: 'Failed', type: 'integer', jsonPath: '.status.clusters.failed' },
      { name: 'Revision', type: 'string', jsonPath: '.status.revision', priority: 1 },
      { name: 'Rollout', type: 'string', jsonPath: '.status.rollout.phase', priority: 1 },
    ],
  },
  {
    ...BINDING_KIND,
    shortName: 'ab',
    movesAlone: false,
    description:
      'An AddonBinding is one set on one cluster. Outfitter generates one for each cluster that a set selects. Write your own to bind a cluster that the selector does not match, or to give one cluster its own values.',
    spec: bindingSpec,
    status: bindingStatus,
    columns: [
      { name: 'Cluster', type: 'string', jsonPath: '.spec.clusterName' },
      { name: 'Set', type: 'string', jsonPath: '.spec.setName' },
      { name: 'Revision', type: 'string', jsonPath: '.status.appliedRevision', priority: 1 },
    ],
  },
  {
    ...CATALOG_KIND,
    shortName: 'addoncat',
    movesAlone: true,
    description:
      'An AddonCatalog is a repository, with add-ons or plain folders, that the sets in its namespace can use.',
    spec: catalogSpec,
    status: catalogStatus,
    columns: [
      { name: 'Commit', type: 'string', jsonPath: '.status.commit' },
      { name: 'URL', type: 'string', jsonPath: '.spec.git.url', priority: 1 },
    ],
  },
  {
    ...APPROVAL_KIND,
    shortName: 'addonok',
    movesAlone: false,
    neverPauses: true,
    description: 'An AddonApproval approves one held wave or deletion of a set. It is used once.',
    spec: approvalSpec,
    status: approvalStatus,
    columns: [
      { name: 'Set', type: 'string', jsonPath: '.spec.setName' },
      { name: 'ID', type: 'string', jsonPath: '.spec.id' },
    ],
  },
  {
    ...NOTIFIER_KIND,
    shortName: 'addonnote',
    movesAlone: true,
    neverPauses: true,
    description:
      'An AddonNotifier sends a message when a set in its namespace needs a person, and when it has recovered.',
    spec: notifierSpec,
    status: notifierStatus,
    columns: [{ name: 'Format', type: 'string', jsonPath: '.spec.format' }],
  },
  {
    ...HISTORY_KIND,
    shortName: 'addonhist',
    movesAlone: false,
    description:
      'An AddonHistory has the last changes to the Cluster of the same name, also those of sets that have left it. "outfitter history" prints it.',
    spec: historySpec,
    columns: [],
  },
];

/** The contents of `crds/`, by file name. */
export function crdFiles(): Map<string, string> {
  const header = '# Generated from src/api by `npm run crds`.\n';
  return new Map(
    DEFINITIONS.map((definition) => [
      `${GROUP}_${definition.plural}.yaml`,
      header + stringify(buildCrd(definition), { lineWidth: 0, aliasDuplicateObjects: false, version: '1.1' }),
    ]),
  );
}

function buildCrd(definition: Definition): object {
  const { kind, plural, shortName, status, columns, movesAlone, neverPauses } = definition;
  const labels: Record<string, string> = { [CLUSTERCTL]: '' };
  if (movesAlone) labels[`${CLUSTERCTL}/move-hierarchy`] = '';
  const lastColumns = neverPauses ? LAST_COLUMNS.filter(({ name }) => name !== 'Paused') : LAST_COLUMNS;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural}.${GROUP}`,
      labels,
    },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: [shortName],
        categories: ['cluster-api', 'outfitter'],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: status && { status: {} },
          additionalPrinterColumns: status && [...columns, ...lastColumns],
          schema: { openAPIV3Schema: buildSchema(definition) },
        },
      ],
    },
  };
}

function buildSchema({ description, spec, status }: Definition): object {
  const root = z
    .object({
      apiVersion: z.string().optional().describe('The group and version of this object.'),
      kind: z.string().optional().describe('The kind of this object.'),
      metadata: z.unknown().meta({ type: 'object' }).optional(),
      spec,
      ...(status && { status: status.optional() }),
    })
    .describe(description);
  return z.toJSONSchema(root, {
    target: 'openapi-3.0',
    io: 'input',
    // zod gives each integer JavaScript's safe range, which says nothing to a reader of the CRD.
    override: ({ jsonSchema }) => {
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
}
