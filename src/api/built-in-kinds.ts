/** The kinds that Kubernetes 1.34 stores, by API group. Those after a `|` are cluster-scoped. */
const KINDS_OF_GROUP: Record<string, string> = {
  '': 'ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount | Namespace Node PersistentVolume',
  apps: 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet',
  autoscaling: 'HorizontalPodAutoscaler',
  batch: 'CronJob Job',
  policy: 'PodDisruptionBudget',
  'admissionregistration.k8s.io':
    '| MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
  'apiextensions.k8s.io': '| CustomResourceDefinition',
  'apiregistration.k8s.io': '| APIService',
  'certificates.k8s.io': '| CertificateSigningRequest ClusterTrustBundle',
  'coordination.k8s.io': 'Lease',
  'discovery.k8s.io': 'EndpointSlice',
  'events.k8s.io': 'Event',
  'flowcontrol.apiserver.k8s.io': '| FlowSchema PriorityLevelConfiguration',
  'networking.k8s.io': 'Ingress NetworkPolicy | IPAddress IngressClass ServiceCIDR',
  'node.k8s.io': '| RuntimeClass',
  'rbac.authorization.k8s.io': 'Role RoleBinding | ClusterRole ClusterRoleBinding',
  'resource.k8s.io': 'ResourceClaim ResourceClaimTemplate | DeviceClass ResourceSlice',
  'scheduling.k8s.io': '| PriorityClass',
  'storage.k8s.io': 'CSIStorageCapacity | CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass',
};

export interface BuiltInKind {
  group: string;
  kind: string;
  namespaced: boolean;
}

/** The built-in kinds, for commands that have no cluster to ask. A newer cluster may serve more. */
export const BUILT_IN_KINDS: readonly BuiltInKind[] = Object.entries(KINDS_OF_GROUP).flatMap(([group, kinds]) => {
  const [namespaced = '', clusterScoped = ''] = kinds.split('|');
  return [
    ...splitNames(namespaced).map((kind) => ({ group, kind, namespaced: true })),
    ...splitNames(clusterScoped).map((kind) => ({ group, kind, namespaced: false })),
  ];
});

function splitNames(names: string): string[] {
  return names.match(/\w+/g) ?? [];
}
