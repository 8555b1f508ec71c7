// What the kind of a Cluster's control plane says about its nodes.
import { valueAt } from '../lib/json.js';

/**
 * `Machines`: the control plane runs on machines of the cluster. `Hosted`: it runs as Pods elsewhere. `Managed`: a cloud
 * runs it, along with its cloud controller.
 */
export const CONTROL_PLANE_TYPES = ['Machines', 'Hosted', 'Managed'] as const;

export const DISTRIBUTIONS = [
  'kubeadm',
  'RKE2',
  'k3s',
  'k0s',
  'Talos',
  'EKS',
  'AKS',
  'GKE',
  'OKE',
  'OpenShift',
] as const;

export interface ControlPlaneTraits {
  type: (typeof CONTROL_PLANE_TYPES)[number];
  distribution?: (typeof DISTRIBUTIONS)[number];
}

const TRAITS_BY_KIND = new Map<string, ControlPlaneTraits>([
  ['KubeadmControlPlane', { type: 'Machines', distribution: 'kubeadm' }],
  ['RKE2ControlPlane', { type: 'Machines', distribution: 'RKE2' }],
  ['KThreesControlPlane', { type: 'Machines', distribution: 'k3s' }],
  ['K0sControlPlane', { type: 'Machines', distribution: 'k0s' }],
  ['TalosControlPlane', { type: 'Machines', distribution: 'Talos' }],
  ['KamajiControlPlane', { type: 'Hosted', distribution: 'kubeadm' }],
  ['K0smotronControlPlane', { type: 'Hosted', distribution: 'k0s' }],
  ['AWSManagedControlPlane', { type: 'Managed', distribution: 'EKS' }],
  ['AzureManagedControlPlane', { type: 'Managed', distribution: 'AKS' }],
  ['AzureASOManagedControlPlane', { type: 'Managed', distribution: 'AKS' }],
  ['GCPManagedControlPlane', { type: 'Managed', distribution: 'GKE' }],
  ['OCIManagedControlPlane', { type: 'Managed', distribution: 'OKE' }],
  ['ROSAControlPlane', { type: 'Managed', distribution: 'OpenShift' }],
  ['AROControlPlane', { type: 'Managed', distribution: 'OpenShift' }],
  ['ScalewayManagedControlPlane', { type: 'Managed' }],
]);

const KUBELET_DIR = '/var/lib/kubelet';
const K0S_KUBELET_DIR = '/var/lib/k0s/kubelet';

/** Gives the Cluster's control plane object. It is called only for a kind that does not say enough. */
type ReadControlPlane = () => unknown;

/** An unknown kind, or none, is taken to be like kubeadm's. */
export function controlPlaneTraits(kind = ''): ControlPlaneTraits {
  return TRAITS_BY_KIND.get(kind) ?? { type: 'Machines' };
}

/** A k0s controller is a Node only if it is told to run a worker too. */
export function hasControlPlaneNodes(kind: string | undefined, read: ReadControlPlane): boolean {
  if (kind === 'K0sControlPlane') return /(^| )--(enable-worker|single)(=true)?( |$)/.test(k0sArguments(read()));
  return controlPlaneTraits(kind).type === 'Machines';
}

/** The kubelet's folder. Under k0s, the workers are taken to have the folder that the controllers were given. */
export function kubeletDirectory(kind: string | undefined, read: ReadControlPlane): string {
  if (controlPlaneTraits(kind).distribution !== 'k0s') return KUBELET_DIR;
  const args = kind === 'K0sControlPlane' ? k0sArguments(read()) : '';
  return /--kubelet-root-dir[= ](\/[\w./-]+)/.exec(args)?.[1] ?? K0S_KUBELET_DIR;
}

/** k0smotron joins the arguments into one command line, so an item may hold several. */
function k0sArguments(controlPlane: unknown): string {
  const args = valueAt(controlPlane, 'spec', 'k0sConfigSpec', 'args');
  return Array.isArray(args) ? args.filter((arg) => typeof arg === 'string').join(' ') : '';
}
