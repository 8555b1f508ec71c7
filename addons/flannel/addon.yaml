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
unsupported:
  - controlPlanes: [Managed]
    reason: it runs a network of its own, or gives its Nodes no spec.podCIDR
prerequisites:
  # An AWSCluster with no `cni` gets rules for BGP and IP-in-IP.
  - name: security-groups
    infrastructureKinds: [AWSCluster]
    rule: |
      'cluster.x-k8s.io/managed-by' in infrastructure.?metadata.annotations.orValue({}) ||
      (
        values.backend == 'vxlan' ? [{'protocol': ['udp', '17'], 'number': 8472}] :
        values.backend == 'host-gw' ? [{'protocol': []}] :
        (has(values.podCIDRv4) || has(cluster.podCIDRv4) ? [{'protocol': ['udp', '17'], 'number': 51820}] : []) +
        (has(values.podCIDRv6) || has(cluster.podCIDRv6) ? [{'protocol': ['udp', '17'], 'number': 51821}] : [])
      ).all(port, ['node', 'controlplane'].all(group,
        (group == 'controlplane' && !cluster.hasControlPlaneNodes) ||
        group in infrastructure.?spec.network.securityGroupOverrides.orValue({}) ||
        (
          (infrastructure.?spec.network.cni.hasValue()
            ? infrastructure.spec.network.cni.?cniIngressRules.orValue([])
            : [{'protocol': 'tcp', 'fromPort': 179, 'toPort': 179}, {'protocol': '4'}]) +
          (group == 'node'
            ? infrastructure.?spec.network.additionalNodeIngressRules.orValue([])
            : infrastructure.?spec.network.additionalControlPlaneIngressRules.orValue([]))
        ).exists(rule, rule.protocol == '-1' || (rule.protocol in port.protocol &&
          (!has(port.number) || (rule.fromPort <= port.number && port.number <= rule.toPort))))))
    message: >-
      the AWSCluster's security groups block Flannel between nodes. Open UDP 8472 for vxlan, UDP 51820 and for IPv6 51821 for wireguard, or all traffic for host-gw, in its spec.network.cni.cniIngressRules
  - name: pod-routes
    infrastructureKinds: [AWSCluster]
    rule: values.backend != 'host-gw'
    message: a VPC has no routes to the Pods, and drops packets that come from their addresses. Use the backend vxlan or wireguard
  # The two API versions name the switch for port security, and the rules for all nodes, differently.
  - name: security-groups
    infrastructureKinds: [OpenStackCluster]
    rule: |
      !infrastructure.?spec.managedSecurityGroups.hasValue() ||
      infrastructure.spec.?disablePortSecurity.orValue(false) ||
      !infrastructure.spec.?managedNetwork.enablePortSecurity.orValue(true) ||
      [infrastructure.spec.managedSecurityGroups].all(groups, groups.?allowAllInClusterTraffic.orValue(false) || (
        values.backend == 'vxlan' ? [{'protocol': ['udp', '17'], 'number': 8472}] :
        values.backend == 'host-gw' ? [{'protocol': []}] :
        (has(values.podCIDRv4) || has(cluster.podCIDRv4) ? [{'protocol': ['udp', '17'], 'number': 51820}] : []) +
        (has(values.podCIDRv6) || has(cluster.podCIDRv6) ? [{'protocol': ['udp', '17'], 'number': 51821}] : [])
      ).all(port, ['workerNodesSecurityGroupRules', 'controlPlaneNodesSecurityGroupRules'].all(own,
        (own.startsWith('controlPlane') && !cluster.hasControlPlaneNodes) ||
        [own, 'allNodesSecurityGroupRules', 'clusterNodesSecurityGroupRules'].exists(field,
          groups[?field].orValue([]).exists(rule, rule.direction == 'ingress' &&
            rule.?protocol.orValue('').lowerAscii() in port.protocol + ['', 'any'] &&
            (!has(port.number) || rule.?portRangeMin.orValue(0) == 0 ||
              (rule.portRangeMin <= port.number && port.number <= rule.?portRangeMax.orValue(rule.portRangeMin))))))))
    message: >-
      the OpenStackCluster's security groups block Flannel between nodes. Open UDP 8472 for vxlan, UDP 51820 and for IPv6 51821 for wireguard, or all traffic for host-gw, in its spec.managedSecurityGroups
versions:
  - version: 0.28.9
    values: { cniPluginVersion: 1.9.1-flannel3 }
