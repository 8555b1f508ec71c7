name: cloud-provider-openstack
description: Cloud controller manager for OpenStack, which initializes Nodes and runs load balancers
provides: [cloud-provider]
values:
  extraConfig: ''
  verbosity: 2
  extraArgs: []
  # kubeadm gives the label node-role.kubernetes.io/control-plane an empty value. These control planes do not.
  controlPlaneLabelByKind: { RKE2ControlPlane: 'true', KThreesControlPlane: 'true', K0sControlPlane: 'true' }
valuesSchema:
  type: object
  required: [clouds.yaml]
  properties:
    clouds.yaml:
      description: The credentials, as the OpenStack provider's own Secret has them. Give them through valuesFrom.
      type: string
      minLength: 1
    cacert:
      description: The CA of the OpenStack endpoints, as that Secret has it.
      type: string
    cloudName:
      description: Which cloud of clouds.yaml. Default, that of the OpenStackCluster's identityRef.
      type: string
      minLength: 1
    extraConfig:
      description: More sections for cloud.conf, such as [LoadBalancer].
      type: string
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
  - { version: 1.32.1, kubernetes: 1.32.x }
  - { version: 1.33.1, kubernetes: 1.33.x }
  - { version: 1.34.1, kubernetes: 1.34.x }
  - { version: 1.35.0, kubernetes: 1.35.x }
  - { version: 1.36.0, kubernetes: 1.36.x }
