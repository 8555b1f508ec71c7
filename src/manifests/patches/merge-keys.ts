// The lists that kustomize merges item by item. Its built-in schema is that of Kubernetes 1.21, so it treats a newer
// kind or field as it does a custom resource: every list is replaced. Lists under `status` are left out here.
import { stringAt, type Json } from '../../lib/json.js';

export interface MergeSchema {
  /** Set for a list that is merged: the fields that identify an item. Empty for a list of strings. */
  keys?: string[];
  /** The fields of the map, or of each item of the list. */
  fields?: Record<string, MergeSchema>;
}

const by = (...keys: string[]): MergeSchema => ({ keys });
const map = (fields: Record<string, MergeSchema>): MergeSchema => ({ fields });
const object = (fields: Record<string, MergeSchema> = {}): MergeSchema =>
  map({ metadata: map({ finalizers: by(), ownerReferences: by('uid') }), ...fields });

const CONTAINER = { env: by('name'), volumeDevices: by('devicePath'), volumeMounts: by('mountPath') };
const CONTAINERS = { keys: ['name'], fields: { ...CONTAINER, ports: by('containerPort', 'protocol') } };

const POD = object({
  spec: map({
    containers: CONTAINERS,
    initContainers: CONTAINERS,
    ephemeralContainers: { keys: ['name'], fields: CONTAINER },
    hostAliases: by('ip'),
    imagePullSecrets: by('name'),
    topologySpreadConstraints: by('topologyKey', 'whenUnsatisfiable'),
    volumes: { keys: ['name'], fields: { ephemeral: map({ volumeClaimTemplate: object() }) } },
  }),
});

const WORKLOAD = object({ spec: map({ template: POD }) });

const KINDS: [apiVersion: string, kinds: string, schema?: MergeSchema][] = [
  ['v1', 'Pod', POD],
  ['v1', 'PodTemplate', object({ template: POD })],
  ['v1', 'ReplicationController', WORKLOAD],
  ['v1', 'Service', object({ spec: map({ ports: by('port', 'protocol') }) })],
  ['v1', 'ServiceAccount', object({ secrets: by('name') })],
  ['v1', 'Node', object({ spec: map({ podCIDRs: by() }) })],
  ['v1', 'ConfigMap Endpoints LimitRange Namespace PersistentVolume PersistentVolumeClaim ResourceQuota Secret'],
  ['apps/v1', 'DaemonSet Deployment ReplicaSet StatefulSet', WORKLOAD],
  ['apps/v1', 'ControllerRevision'],
  ['batch/v1', 'Job', WORKLOAD],
  ['batch/v1', 'CronJob', object({ spec: map({ jobTemplate: WORKLOAD }) })],
  [
    'admissionregistration.k8s.io/v1',
    'MutatingWebhookConfiguration ValidatingWebhookConfiguration',
    object({ webhooks: by('name') }),
  ],
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
  ['apiregistration.k8s.io/v1', 'APIService'],
  ['autoscaling/v1', 'HorizontalPodAutoscaler'],
  ['certificates.k8s.io/v1', 'CertificateSigningRequest'],
  ['coordination.k8s.io/v1', 'Lease'],
  ['discovery.k8s.io/v1', 'EndpointSlice'],
  ['networking.k8s.io/v1', 'Ingress IngressClass NetworkPolicy'],
  ['node.k8s.io/v1', 'RuntimeClass'],
  ['policy/v1', 'PodDisruptionBudget'],
  ['rbac.authorization.k8s.io/v1', 'ClusterRole ClusterRoleBinding Role RoleBinding'],
  ['scheduling.k8s.io/v1', 'PriorityClass'],
  ['storage.k8s.io/v1', 'CSINode', object({ spec: map({ drivers: by('name') }) })],
  ['storage.k8s.io/v1', 'CSIDriver StorageClass VolumeAttachment'],
];

/** The schemas of the built-in kinds, by `apiVersion/kind`. */
export const MERGE_SCHEMAS: ReadonlyMap<string, MergeSchema> = new Map(
  KINDS.flatMap(([apiVersion, kinds, schema = object()]) =>
    kinds.split(' ').map((kind) => [`${apiVersion}/${kind}`, schema] as const),
  ),
);

/** Undefined unless the value is an object of a built-in kind. */
export function findMergeSchema(value: Json | undefined): MergeSchema | undefined {
  return MERGE_SCHEMAS.get(`${stringAt(value, 'apiVersion')}/${stringAt(value, 'kind')}`);
}
