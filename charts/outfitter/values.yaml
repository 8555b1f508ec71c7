image:
  # A released chart sets this to the released image. When installing from a checkout, set it to the image you built.
  repository: outfitter
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica is the leader, and the others are standbys.
replicas: 2

# Each name adds a Deployment for the Clusters labelled outfitter.cluster.x-k8s.io/shard=NAME. The main
# Deployment handles all other Clusters. With hostNetwork, each Deployment's ports are 10 above the previous one's.
shards: []

# Reconcile only the sets and catalogs labelled cluster.x-k8s.io/watch-filter with this value.
watchFilter: ''

# If a cluster has several releases of this chart, leave this on in only one of them.
installCRDs: true

# Watch only this namespace, and limit the controller's RBAC to it.
watchNamespace: ''

# Namespaces whose sets may select Clusters in other namespaces. The release's namespace is always included, unless
# watchNamespace is set.
fleetNamespaces: []

# Which core ClusterResourceSets to adopt: annotated, all or none. With none, the controller gets no RBAC for them.
adoptCoreSets: annotated

# NAMESPACE/NAME of the Cluster that represents this management cluster. It is usually detected automatically.
selfHostedCluster: ''

# Turn this on for a self-hosted cluster that gets its CNI from Outfitter. The restricted Pod Security profile forbids it.
hostNetwork: false

lifecycle:
  # Grants the rights that sets need for spec.lifecycle and for the AddonsReady condition: to patch Clusters,
  # MachineDeployments, MachinePools and Machines. Turning it off, or uninstalling, runs a Job that releases every hold.
  enabled: false

flux:
  # Lets sets and catalogs use Flux's GitRepositories, OCIRepositories and Buckets.
  enabled: false
  # Where Flux's source-controller runs.
  namespace: flux-system
  # A NetworkPolicy there lets Outfitter reach source-controller. Turn it off if Flux has no policies, or you write your own.
  networkPolicy: true
  # With hostNetwork, Outfitter's requests come from its nodes. The policy admits these networks, such as 10.0.0.0/24.
  nodeCIDRs: []

# Redirects charts and container images. Each entry is FROM: TO, such as quay.io: registry.example.com/quay
registryMirrors: {}
# A Secret in the release's namespace with those mirrors' login for charts. It has the keys of a chart's secretRef.
registryMirrorSecret: ''

# Extra CA certificates for chart repositories, registries and Git servers, in PEM.
caBundle: ''

# An HTTP proxy for chart repositories, registries and Git servers: HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
proxy:
  httpsProxy: ''
  httpProxy: ''
  noProxy: ''
  # A Secret in the release's namespace with any of those three keys. Use it for a URL that holds a password.
  existingSecret: ''
  # Also reach workload clusters' API servers through HTTPS_PROXY, except those in NO_PROXY.
  apiServers: false

# The API groups of the providers whose objects templates may read.
providerGroups:
  - infrastructure.cluster.x-k8s.io
  - controlplane.cluster.x-k8s.io

logLevel: info
extraArgs: []
extraEnv: []

ports:
  health: 9440
  metrics: 9441

metrics:
  enabled: true
  # These two need the Prometheus operator's CRDs. Set labels to match its selectors.
  serviceMonitor: { enabled: false, labels: {} }
  alerts: { enabled: false, labels: {} }
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: { enabled: false, labels: { grafana_dashboard: '1' } }

# Enough for ten charts on about 100 clusters. docs/operate/sizing.md has the figures for other fleets.
resources:
  requests: { cpu: 100m, memory: 512Mi }

# The controller must be able to start on a self-hosted cluster whose nodes still lack the CNI and the cloud provider.
tolerations:
  - { operator: Exists, key: node-role.kubernetes.io/control-plane }
  - { operator: Exists, key: node.kubernetes.io/not-ready, effect: NoSchedule }
  - { operator: Exists, key: node.kubernetes.io/network-unavailable }
  - { operator: Exists, key: node.cloudprovider.kubernetes.io/uninitialized }
  - { operator: Exists, key: node.cluster.x-k8s.io/uninitialized }
nodeSelector: { kubernetes.io/os: linux }
affinity: {}
priorityClassName: ''
podLabels: {}
podAnnotations: {}

# Each enabled add-on becomes a set that selects every Cluster labelled outfitter.cluster.x-k8s.io/<label>.
# Each field under `spec`, such as `values`, replaces the same field in the set's spec.
#
# A release of this chart only adds versions for newer minor versions of Kubernetes, so upgrading Outfitter changes no cluster
# that has a version for its own. To upgrade an add-on, set its version. To add one that the catalog lacks, give the add-on
# `extraVersions: [{ version: 1.38.0, kubernetes: 1.38.x }]`.
addons:
  flannel: { enabled: false, label: cni=flannel, version: 0.28.9 }
  kindnet: { enabled: false, label: cni=kindnet, version: 1.0.0 }
  calico: { enabled: false, label: cni=calico, version: 3.32.1 }
  cilium: { enabled: false, label: cni=cilium, version: 1.20.0 }
  cloud-provider-aws:
    enabled: false
    label: cloud-provider=aws
    version: 1.32.8 || 1.33.4 || 1.34.3 || 1.35.2 || 1.36.1
  cloud-provider-azure:
    enabled: false
    label: cloud-provider=azure
    version: 1.32.17 || 1.33.12 || 1.34.9 || 1.35.4 || 1.36.0
  cloud-provider-vsphere:
    enabled: false
    label: cloud-provider=vsphere
    version: 1.32.3 || 1.33.1 || 1.34.0 || 1.35.1 || 1.36.0
    spec:
      valuesFrom: [{ kind: Secret, name: '{{cluster.name}}-vsphere' }]
  cloud-provider-openstack:
    enabled: false
    label: cloud-provider=openstack
    version: 1.32.1 || 1.33.1 || 1.34.1 || 1.35.0 || 1.36.0
    spec:
      valuesFrom: [{ kind: Secret, name: '{{cluster.name}}-cloud-config' }]
  metrics-server: { enabled: false, label: metrics=metrics-server, version: 0.8.1 }
  metallb: { enabled: false, label: load-balancer=metallb, version: 0.16.1 }
  aws-ebs-csi-driver: { enabled: false, label: csi=aws, version: 1.64.0 }
  azuredisk-csi-driver:
    enabled: false
    label: csi=azure
    version: 1.34.5
    spec:
      # The controller holds a port of its node, so with one control plane node the old Pod must stop first.
      patches:
        - target: { kind: Deployment, name: csi-azuredisk-controller }
          operations:
            - { op: add, path: /spec/strategy, value: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } }
  vsphere-csi-driver:
    enabled: false
    label: csi=vsphere
    version: 3.7.3
    spec:
      valuesFrom: [{ kind: Secret, name: '{{cluster.name}}-vsphere' }]
  openstack-cinder-csi:
    enabled: false
    label: csi=openstack
    version: 1.32.1 || 1.33.1 || 1.34.1 || 1.35.0 || 1.36.0
    spec:
      valuesFrom: [{ kind: Secret, name: '{{cluster.name}}-cloud-config' }]
  cert-manager: { enabled: false, label: certificates=cert-manager, version: 1.20.3 || 1.21.1 }
