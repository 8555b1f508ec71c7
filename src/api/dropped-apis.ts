import { compareVersions } from './kubernetes-versions.js';

/**
 * The APIs that each version of Kubernetes stops serving, as `group/version` or `group/version/Kind`. The source is the
 * prerelease lifecycle of the types in k8s.io/api v0.35, so the rows after 1.35 are what that version schedules.
 * Those before 1.25 have only the kinds that add-ons ship.
 */
const DROPPED_IN: Record<string, string[]> = {
  '1.16': ['apps/v1beta1', 'apps/v1beta2'],
  '1.22': [
    'apiextensions.k8s.io/v1beta1',
    'apiregistration.k8s.io/v1beta1',
    'admissionregistration.k8s.io/v1beta1/MutatingWebhookConfiguration',
    'admissionregistration.k8s.io/v1beta1/ValidatingWebhookConfiguration',
    'networking.k8s.io/v1beta1/Ingress',
    'networking.k8s.io/v1beta1/IngressClass',
    'rbac.authorization.k8s.io/v1beta1',
    'scheduling.k8s.io/v1beta1/PriorityClass',
    'storage.k8s.io/v1beta1/CSIDriver',
    'storage.k8s.io/v1beta1/StorageClass',
  ],
  '1.25': [
    'autoscaling/v2beta1',
    'batch/v1beta1',
    'discovery.k8s.io/v1beta1',
    'events.k8s.io/v1beta1',
    'node.k8s.io/v1beta1',
    'policy/v1beta1',
  ],
  '1.26': ['autoscaling/v2beta2', 'flowcontrol.apiserver.k8s.io/v1beta1'],
  '1.27': ['storage.k8s.io/v1beta1/CSIStorageCapacity'],
  '1.29': ['flowcontrol.apiserver.k8s.io/v1beta2'],
  '1.32': ['flowcontrol.apiserver.k8s.io/v1beta3'],
  '1.33': ['authentication.k8s.io/v1beta1'],
  '1.34': [
    'admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy',
    'admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicyBinding',
  ],
  '1.37': ['networking.k8s.io/v1beta1', 'storage.k8s.io/v1beta1'],
  '1.38': ['resource.k8s.io/v1beta1'],
  '1.39': ['certificates.k8s.io/v1beta1/ClusterTrustBundle', 'coordination.k8s.io/v1beta1', 'resource.k8s.io/v1beta2'],
  '1.40': ['admissionregistration.k8s.io/v1beta1'],
  '1.41': ['certificates.k8s.io/v1beta1', 'storagemigration.k8s.io/v1beta1'],
};

/** The version that drops this `group/version` or `group/version/Kind`, if `kubernetesVersion` no longer serves it. */
export function droppedBy(api: string, kubernetesVersion: string): string | undefined {
  const coversApi = (dropped: string): boolean => `${api}/`.startsWith(`${dropped}/`);
  for (const [version, droppedApis] of Object.entries(DROPPED_IN)) {
    if (compareVersions(version, kubernetesVersion) <= 0 && droppedApis.some(coversApi)) return version;
  }
  return undefined;
}
