image:
  # A released chart names the released image here. From a checkout, name the one that you have built.
  repository: outfitter
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One works, and the others stand by.
replicas: 2

# Each name adds a Deployment for the Clusters labelled outfitter.cluster.x-k8s.io/shard=NAME. The main one keeps the rest.
# With hostNetwork, each one's ports are 10 above those of the one before.
shards: []

# Work only on the sets and catalogs labelled cluster.x-k8s.io/watch-filter with this value.
watchFilter: ''

# Switch it off for every release but one, if a cluster has several.
installCRDs: true

# Work in this namespace alone, with rights in no other.
watchNamespace: ''

# Namespaces whose sets may serve other namespaces. The release's own is always one, unless watchNamespace is set.
fleetNamespaces: []

# Which of Cluster API's own ClusterResourceSets to take over: annotated, all, or none, which needs no right to them.
adoptCoreSets: annotated

# NAMESPACE/NAME of the Cluster that is this cluster. Usually that is found out without it.
selfHostedCluster: ''

# For a cluster that manages itself and gets its CNI from Outfitter. The restricted Pod Security profile forbids it.
hostNetwork: false

# FROM: TO, such as quay.io: registry.example.com/quay
registryMirrors: {}

# More CAs for chart repositories, registries and Git servers, in PEM.
caBundle: ''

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
  # These two need the Prometheus operator's CRDs. Their labels are for its selectors.
  serviceMonitor: { enabled: false, labels: {} }
  alerts: { enabled: false, labels: {} }
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: { enabled: false, labels: { grafana_dashboard: '1' } }

resources:
  requests: { cpu: 100m, memory: 256Mi }

# It must start on a self-hosted cluster whose nodes are waiting for the add-ons that it brings.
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

# Each add-on that is enabled becomes a set for every cluster that has the label outfitter.cluster.x-k8s.io/<label>.
# Each field of `spec`, such as `values`, replaces that of the set.
#
# No release of this chart ever raises a version below, so upgrading Outfitter upgrades no add-on. To upgrade one, set its
# version. A cloud provider has one for each minor version of Kubernetes.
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
