name: cloud-provider-vsphere
description: Cloud controller manager for vSphere, which initializes Nodes
provides: [cloud-provider]
values:
  port: 443
  insecure: false
  verbosity: 2
  extraArgs: []
  # kubeadm gives the label node-role.kubernetes.io/control-plane an empty value. These control planes do not.
  controlPlaneLabelByKind: { RKE2ControlPlane: 'true', KThreesControlPlane: 'true', K0sControlPlane: 'true' }
valuesSchema:
  type: object
  required: [datacenter, username, password]
  dependencies: { regionCategory: [zoneCategory], zoneCategory: [regionCategory] }
  properties:
    datacenter:
      description: The datacenter that holds the cluster's machines.
      type: string
      minLength: 1
    username:
      description: A vCenter user. Give it through valuesFrom.
      type: string
      minLength: 1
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
    regionCategory:
      description: The category of the vSphere tags that name regions, for the Nodes' label topology.kubernetes.io/region.
      type: string
      minLength: 1
    zoneCategory:
      description: The category of the vSphere tags that name zones, for the Nodes' label topology.kubernetes.io/zone.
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
    extraArgs:
      description: More arguments for the controller.
      type: array
      items: { type: string }
# A cloud provider's minor version must be the cluster's.
versions:
  - { version: 1.32.3, kubernetes: 1.32.x }
  - { version: 1.33.1, kubernetes: 1.33.x }
  - { version: 1.34.0, kubernetes: 1.34.x }
  - { version: 1.35.1, kubernetes: 1.35.x }
  - { version: 1.36.0, kubernetes: 1.36.x }
