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
    runOnWorkers:
      description: Run on any Linux node. Default, only if the control plane has no nodes and controlPlaneLabel is not given.
      type: boolean
    extraArgs:
      description: More arguments for the controller.
      type: array
      items: { type: string }
# A running controller keeps the login that it has, so a wrong one would show only at its next start.
readsConfig:
  - { workload: vsphere-cloud-controller-manager, kind: Secret, name: vsphere-cloud-secret }
prerequisites:
  # The controller files a thumbprint under the address without brackets, and looks it up with them.
  - name: vcenter-certificate
    infrastructureKinds: [VSphereCluster]
    rule: |
      values.insecure || has(values.caCert) ||
      [has(values.server)
        ? [values.server, values.?thumbprint.orValue('')]
        : [infrastructure.?spec.server.orValue(''), values.?thumbprint.orValue(infrastructure.?spec.thumbprint.orValue(''))]
      ].all(given, given[1] == '' || !given[0].matches('\\[|^[0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F.:]*$'))
    message: the controller ignores the thumbprint of a vCenter that is named by an IPv6 address. Give the value caCert, or a host name
unsupported:
  - controlPlanes: [Managed]
    reason: the cloud runs a cloud controller of its own there
# Kubernetes lets a cloud controller be one minor version older than the API server, and never newer.
allowNextMinor: true
versions:
  - { version: 1.32.3, kubernetes: 1.32.x }
  - { version: 1.33.1, kubernetes: 1.33.x }
  - { version: 1.34.0, kubernetes: 1.34.x }
  - { version: 1.35.1, kubernetes: 1.35.x }
  - { version: 1.36.0, kubernetes: 1.36.x }
