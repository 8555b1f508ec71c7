name: cloud-provider-aws
description: Cloud controller manager for AWS, which initializes Nodes and runs load balancers
provides: [cloud-provider]
values:
  verbosity: 2
  extraArgs: []
  # kubeadm gives the label node-role.kubernetes.io/control-plane an empty value. These control planes do not.
  controlPlaneLabelByKind: { RKE2ControlPlane: 'true', KThreesControlPlane: 'true', K0sControlPlane: 'true' }
valuesSchema:
  type: object
  properties:
    verbosity:
      description: The log level.
      type: integer
      minimum: 0
      maximum: 10
    clusterName:
      description: The name that the controller knows the cluster by. Default, the Cluster's.
      type: string
      minLength: 1
    nodeIPFamilies:
      description: The families of the Nodes' addresses, in order. Default, those of the Cluster's pod CIDRs. With an empty list the controller gets no configuration.
      type: array
      uniqueItems: true
      items: { enum: [ipv4, ipv6] }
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
  - { version: 1.32.8, kubernetes: 1.32.x }
  - { version: 1.33.4, kubernetes: 1.33.x }
  - { version: 1.34.3, kubernetes: 1.34.x }
  - { version: 1.35.2, kubernetes: 1.35.x }
  - { version: 1.36.1, kubernetes: 1.36.x }
