name: openstack-cinder-csi
description: CSI driver for OpenStack Cinder volumes, with a default StorageClass
chart:
  repository: https://kubernetes.github.io/cloud-provider-openstack
  name: openstack-cinder-csi
  namespace: kube-system
values:
  storageClass: cinder
  reclaimPolicy: Delete
  storageClassParameters: {}
  extraConfig: ''
  replicas: 1
  # Where the chart tells the driver to look for cloud.conf.
  cinderConfigDir: /etc/config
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
      description: More sections for cloud.conf, such as [BlockStorage].
      type: string
    storageClass:
      description: The name of the StorageClass. With an empty one, no class is made.
      type: string
      pattern: '^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$'
    defaultStorageClass:
      description: Make it the cluster's default class. Default, only if the cluster has none when the class is made.
      type: boolean
    reclaimPolicy:
      description: What becomes of a volume when its claim is deleted.
      enum: [Delete, Retain]
    storageClassParameters:
      description: The class's parameters for the driver.
      type: object
      additionalProperties: { type: string }
    kubeletDir:
      description: The kubelet's folder on the nodes. Default, by the kind of control plane.
      type: string
      pattern: '^/.*[^/]$'
    replicas:
      description: How many Pods the controller has.
      type: integer
      minimum: 1
    clusterName:
      description: The cluster's name in each volume's metadata. Default, the Cluster's.
      type: string
      minLength: 1
unsupported:
  - controlPlanes: [Managed]
    reason: its nodes are not OpenStack servers
allowNextMinor: true
# The driver has a release for each minor version of Kubernetes.
versions:
  - { version: 1.32.1, kubernetes: 1.32.x, chart: { version: 2.32.2 }, values: { cinderConfigDir: /etc/kubernetes } }
  - { version: 1.33.1, kubernetes: 1.33.x, chart: { version: 2.33.1 } }
  - { version: 1.34.1, kubernetes: 1.34.x, chart: { version: 2.34.3 } }
  - { version: 1.35.0, kubernetes: 1.35.x, chart: { version: 2.35.0 } }
  - { version: 1.36.0, kubernetes: 1.36.x, chart: { version: 2.36.0 } }
