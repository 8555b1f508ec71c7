name: vsphere-csi-driver
description: CSI driver for vSphere volumes, with a default StorageClass
values:
  port: 443
  insecure: false
  topologyCategories: []
  extraConfig: ''
  storageClass: vsphere
  reclaimPolicy: Delete
  storageClassParameters: {}
  replicas: 1
  verbosity: 2
valuesSchema:
  type: object
  required: [datacenter, username, password]
  properties:
    datacenter:
      description: The datacenter that holds the cluster's machines.
      type: string
      minLength: 1
    username:
      description: A vCenter user with its domain, without which the driver does not start. Give it through valuesFrom.
      type: string
      pattern: '^[^@\\]+[@\\][^@\\]+$'
    password:
      description: That user's password. Give it through valuesFrom.
      type: string
      minLength: 1
    server:
      description: The vCenter's host name, IP address or URL, with or without a port. Default, the VSphereCluster's.
      type: string
      minLength: 1
    port:
      description: The vCenter's port, unless the server has one.
      type: integer
      minimum: 1
      maximum: 65535
    thumbprint:
      description: Of the vCenter's certificate. Default, the VSphereCluster's, unless server is given.
      type: string
    caCert:
      description: The CA of the vCenter's certificate, in PEM.
      type: string
      pattern: '-----BEGIN CERTIFICATE-----'
    insecure:
      description: Do not check the vCenter's certificate.
      type: boolean
    clusterID:
      description: The cluster's identity in vCenter. Default, one that the driver generates and keeps in the cluster.
      type: string
      minLength: 1
      maxLength: 64
    topologyCategories:
      description: The categories of the vSphere tags that name regions and zones.
      type: array
      items: { type: string, minLength: 1 }
    extraConfig:
      description: More sections for csi-vsphere.conf, such as [NetPermissions "A"].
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
    runOnControlPlane:
      description: Run the controller on the control plane nodes. Default, if there are any.
      type: boolean
    kubeletDir:
      description: The kubelet's folder on the nodes. Default, by the kind of control plane.
      type: string
      pattern: '^/.*[^/]$'
    replicas:
      description: How many Pods the controller has.
      type: integer
      minimum: 1
    verbosity:
      description: The log level of the sidecars.
      type: integer
      minimum: 0
      maximum: 10
unsupported:
  - controlPlanes: [Managed]
    reason: its nodes are not vSphere machines
versions:
  - version: 3.7.3
