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
  # The operator refuses a pool that needs routes if nothing exchanges them. The chart's own values may see to that.
  if:
    properties:
      encapsulation: { enum: [IPIP, IPIPCrossSubnet, None] }
      chartValues:
        properties:
          calico:
            properties:
              installation:
                properties:
                  calicoNetwork: { properties: { bgp: false, clusterRoutingMode: false, ipPools: false } }
  then:
    properties:
      bgp:
        const: true
        errorMessage: values.encapsulation IPIP, IPIPCrossSubnet or None needs values.bgp to be true, or Calico's operator refuses it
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
unsupported:
  - controlPlanes: [Managed]
    except: [EKS, AKS]
    reason: it runs a network that this add-on is not set up to replace
prerequisites:
  # An AWSCluster with no `cni` gets rules for BGP and IP-in-IP.
  - name: security-groups
    infrastructureKinds: [AWSCluster]
    rule: |
      'cluster.x-k8s.io/managed-by' in infrastructure.?metadata.annotations.orValue({}) ||
      (
        [{'protocol': ['tcp', '6'], 'number': 5473}] +
        (values.?chartValues.calico.installation.calicoNetwork.ipPools.hasValue() ? [] :
          (values.bgp ? [{'protocol': ['tcp', '6'], 'number': 179}] : []) +
          (values.encapsulation.startsWith('VXLAN') ? [{'protocol': ['udp', '17'], 'number': 4789}] : []) +
          (values.encapsulation.startsWith('IPIP') ? [{'protocol': ['4', 'ipip', 'ipencap']}] : []))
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
      the AWSCluster's security groups block Calico between nodes. Open TCP 5473, UDP 4789 for VXLAN, TCP 179 for BGP and IP protocol 4 for IPIP, in its spec.network.cni.cniIngressRules
  # The two API versions name the switch for port security, and the rules for all nodes, differently.
  - name: security-groups
    infrastructureKinds: [OpenStackCluster]
    rule: |
      !infrastructure.?spec.managedSecurityGroups.hasValue() ||
      infrastructure.spec.?disablePortSecurity.orValue(false) ||
      !infrastructure.spec.?managedNetwork.enablePortSecurity.orValue(true) ||
      [infrastructure.spec.managedSecurityGroups].all(groups, groups.?allowAllInClusterTraffic.orValue(false) || (
        [{'protocol': ['tcp', '6'], 'number': 5473}] +
        (values.?chartValues.calico.installation.calicoNetwork.ipPools.hasValue() ? [] :
          (values.bgp ? [{'protocol': ['tcp', '6'], 'number': 179}] : []) +
          (values.encapsulation.startsWith('VXLAN') ? [{'protocol': ['udp', '17'], 'number': 4789}] : []) +
          (values.encapsulation.startsWith('IPIP') ? [{'protocol': ['4', 'ipip', 'ipencap']}] : []))
      ).all(port, ['workerNodesSecurityGroupRules', 'controlPlaneNodesSecurityGroupRules'].all(own,
        (own.startsWith('controlPlane') && !cluster.hasControlPlaneNodes) ||
        [own, 'allNodesSecurityGroupRules', 'clusterNodesSecurityGroupRules'].exists(field,
          groups[?field].orValue([]).exists(rule, rule.direction == 'ingress' &&
            rule.?protocol.orValue('').lowerAscii() in port.protocol + ['', 'any'] &&
            (!has(port.number) || rule.?portRangeMin.orValue(0) == 0 ||
              (rule.portRangeMin <= port.number && port.number <= rule.?portRangeMax.orValue(rule.portRangeMin))))))))
    message: >-
      the OpenStackCluster's security groups block Calico between nodes. Open TCP 5473, UDP 4789 for VXLAN, TCP 179 for BGP and IP protocol 4 for IPIP, in its spec.managedSecurityGroups
versions:
  - version: 3.32.1
    chart: { version: v3.32.1 }
