name: cloud-provider-azure
description: Cloud controller manager and node manager for Azure
provides: [cloud-provider]
values:
  podNetworking: true
  cloudConfig: /etc/kubernetes/azure.json
  caCertDir: /etc/ssl
  verbosity: 2
  extraArgs: []
  # kubeadm gives the label node-role.kubernetes.io/control-plane an empty value. These control planes do not.
  controlPlaneLabelByKind: { RKE2ControlPlane: 'true', KThreesControlPlane: 'true', K0sControlPlane: 'true' }
valuesSchema:
  type: object
  properties:
    podNetworking:
      description: Give each node a pod CIDR, and Azure a route to it. Switch it off for Azure CNI.
      type: boolean
    cloudConfig:
      description: The provider's configuration on the control plane nodes.
      type: string
      pattern: '^/etc/kubernetes/.'
    caCertDir:
      description: The nodes' folder of CA certificates. On Flatcar it is /usr/share/ca-certificates.
      type: string
      pattern: '^/.'
    clusterName:
      description: The name that the controller knows the cluster by. Default, the Cluster's.
      type: string
      minLength: 1
    verbosity:
      description: The log level.
      type: integer
      minimum: 0
      maximum: 10
    controlPlaneLabel:
      description: The value of the nodes' label node-role.kubernetes.io/control-plane. Default, by the kind of control plane.
      type: string
    runOnWorkers:
      description: Run on any Linux node. Default, only if the control plane has no nodes and controlPlaneLabel is not given.
      type: boolean
    extraArgs:
      description: More arguments for the controller.
      type: array
      items: { type: string }
unsupported:
  - controlPlanes: [Managed]
    reason: the cloud runs a cloud controller of its own there
# Kubernetes lets a cloud controller be one minor version older than the API server, and never newer.
allowNextMinor: true
versions:
  - { version: 1.32.17, kubernetes: 1.32.x }
  - { version: 1.32.20, kubernetes: 1.32.x }
  - { version: 1.33.12, kubernetes: 1.33.x }
  - { version: 1.33.17, kubernetes: 1.33.x }
  - { version: 1.34.9, kubernetes: 1.34.x }
  - { version: 1.34.13, kubernetes: 1.34.x }
  - { version: 1.35.4, kubernetes: 1.35.x }
  - { version: 1.35.8, kubernetes: 1.35.x }
  - { version: 1.36.0, kubernetes: 1.36.x }
  - { version: 1.36.5, kubernetes: 1.36.x }
