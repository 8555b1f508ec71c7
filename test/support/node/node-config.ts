import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { IMAGES } from './images.js';

// These exist only in the node's own network namespace.
export const NODE_NAME = 'node';
export const NODE_IP = '10.50.0.2';
export const SERVICE_IP = '10.96.0.1';
export const PORTS = { main: 443, nodeless: 6444 };

/** Where the container runtime looks for a CNI's configuration. */
export const CNI_CONFIG = '/run/cni-config';

// The root of a user namespace can make no cgroup, load no AppArmor profile and lower no OOM score.
const CONTAINERD = `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.monitor.v1.cgroups"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGES.BUSYBOX}"
cni = { bin_dir = "/var/lib/cni-plugins", conf_dir = "${CNI_CONFIG}" }
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
`;

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  authentication: { x509: { clientCAFile: 'ca.crt' } },
  resolvConf: '',
  // It manages no cgroup and no firewall, and goes on when the host's kernel settings are refused to it.
  featureGates: { KubeletInUserNamespace: true, KubeletCrashLoopBackOffMax: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  makeIPTablesUtilChains: false,
  // The host's disk and swap are not the node's, so they must not evict a Pod or delete an image.
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
  imageGCHighThresholdPercent: 100,
  // The longest back-off is 5 minutes by default, and so shorter than the default healthTimeout. The tests scale both down.
  crashLoopBackOff: { maxContainerRestartPeriod: '10s' },
  // A node reports its CNI sooner than with the default 10 s.
  nodeStatusUpdateFrequency: '2s',
};

/** The files that scripts/run-node.sh reads. */
export async function nodeFiles(authority, admin) {
  const ca = authority.pair.cert;
  const server = await authority.serverCertificate(NODE_IP, SERVICE_IP);
  const kubeconfig = (port) => formatKubeconfig({ url: `https://127.0.0.1:${port}`, ca, user: admin });
  return {
    'ca.crt': ca,
    'server.crt': server.cert,
    'server.key': server.key,
    'admin.crt': admin.cert,
    'admin.key': admin.key,
    'main.kubeconfig': kubeconfig(PORTS.main),
    'nodeless.kubeconfig': kubeconfig(PORTS.nodeless),
    'containerd.toml': CONTAINERD,
    'kubelet.json': JSON.stringify(KUBELET),
  };
}
