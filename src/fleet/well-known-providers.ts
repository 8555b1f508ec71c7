// The CNIs and cloud controllers that are recognised by the names which their makers give their workloads.
import { groupOf } from '../api/object.js';
import type { ObjectId } from '../inventory/objects.js';

/** A CNI is a DaemonSet in any namespace. */
const CNIS = new Set([
  'antrea-agent',
  'aws-node',
  'calico-node',
  'canal',
  'cilium',
  'kindnet',
  'kube-flannel',
  'kube-flannel-ds',
  'kube-ovn-cni',
  'kube-router',
  'rke2-canal',
  'weave-net',
]);

/** A cloud controller is a DaemonSet or a Deployment. */
const CLOUD_CONTROLLERS = new Set([
  'aws-cloud-controller-manager',
  'ccm-linode',
  'cloud-controller-manager',
  'digitalocean-cloud-controller-manager',
  'hcloud-cloud-controller-manager',
  'nutanix-cloud-controller-manager',
  'oci-cloud-controller-manager',
  'openstack-cloud-controller-manager',
  'rancher-vsphere-cpi-cloud-controller-manager',
  'vsphere-cloud-controller-manager',
  'vsphere-cpi',
]);

/** In any other namespace, a cloud controller may serve a hosted control plane, and so another cluster. */
export const CLOUD_CONTROLLER_NAMESPACE = 'kube-system';

/** The Deployments that create a CNI's DaemonSet, each with the name of that DaemonSet. */
const CNI_OPERATORS = new Map([['tigera-operator', 'calico-node']]);

/** The role that a workload fills, if it is a well-known one. */
export function wellKnownRole({ apiVersion, kind, namespace, name }: ObjectId): string | undefined {
  if (groupOf(apiVersion) !== 'apps') return undefined;
  if (kind === 'DaemonSet' && CNIS.has(name)) return 'cni';
  const isCloudController =
    ['DaemonSet', 'Deployment'].includes(kind) &&
    namespace === CLOUD_CONTROLLER_NAMESPACE &&
    CLOUD_CONTROLLERS.has(name);
  return isCloudController ? 'cloud-provider' : undefined;
}

/** The name of the CNI's DaemonSet that this object creates, if it is such an operator. */
export function operatedCni({ kind, name }: ObjectId): string | undefined {
  return kind === 'Deployment' ? CNI_OPERATORS.get(name) : undefined;
}

/** Whether the object is a well-known workload of the role, or the operator of one. */
export function runsRole(object: ObjectId, role: string): boolean {
  return wellKnownRole(object) === role || (role === 'cni' && operatedCni(object) !== undefined);
}
