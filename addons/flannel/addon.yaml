name: flannel
description: Flannel, a simple overlay network for IPv4, IPv6 and dual-stack clusters
provides: [cni]
values:
  backend: vxlan
  nftables: false
valuesSchema:
  type: object
  properties:
    backend:
      description: How packets travel between nodes. host-gw needs all nodes on one layer 2 network.
      enum: [vxlan, host-gw, wireguard]
    nftables:
      description: Masquerade with nftables instead of iptables.
      type: boolean
    interface:
      description: The node's interface for traffic between nodes. Default, that of the default route.
      type: string
      minLength: 1
    podCIDRv4:
      description: The IPv4 pod network. Default, the Cluster's.
      type: string
      pattern: '^(\d{1,3}\.){3}\d{1,3}/\d{1,2}$'
    podCIDRv6:
      description: The IPv6 pod network. Default, the Cluster's.
      type: string
      pattern: '^[0-9a-fA-F:]+/\d{1,3}$'
versions:
  - version: 0.28.9
    values: { cniPluginVersion: 1.9.1-flannel3 }
