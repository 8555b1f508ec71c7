name: calico
description: Calico, a network with network policies, from the chart of its operator
provides: [cni]
chart:
  repository: https://docs.tigera.io/calico/charts
  name: tigera-operator
  namespace: tigera-operator
ignoreFields:
  # The chart gives an empty string, and the operator fills in what it detects.
  - target: { group: operator.tigera.io, kind: Installation }
    paths: [/spec/kubernetesProvider]
values:
  encapsulation: VXLAN
  bgp: false
  flowLogs: false
valuesSchema:
  type: object
  properties:
    encapsulation:
      description: How IPv4 packets travel between nodes. All but the VXLAN kinds need bgp.
      enum: [VXLAN, VXLANCrossSubnet, IPIP, IPIPCrossSubnet, None]
    bgp:
      description: Exchange routes by BGP. Azure allows neither that nor IPIP.
      type: boolean
    mtu:
      description: Of the Pods' interfaces. Default, 1350 on Azure, and elsewhere what Calico detects.
      type: integer
      minimum: 576
    flowLogs:
      description: Run Goldmane and Whisker, which collect and show flow logs.
      type: boolean
    registry:
      description: Where the operator takes Calico's images from, ending in a slash.
      type: string
      pattern: '/$'
    podCIDRv4:
      description: The IPv4 pod network. Default, the Cluster's.
      type: string
      pattern: '^(\d{1,3}\.){3}\d{1,3}/\d{1,2}$'
    podCIDRv6:
      description: The IPv6 pod network. Default, the Cluster's.
      type: string
      pattern: '^[0-9a-fA-F:]+/\d{1,3}$'
versions:
  - version: 3.32.1
    chart: { version: v3.32.1 }
