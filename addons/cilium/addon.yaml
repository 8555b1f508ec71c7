name: cilium
description: Cilium, an eBPF network with network policies, which can replace kube-proxy
provides: [cni]
chart:
  repository: https://helm.cilium.io
  name: cilium
  namespace: kube-system
values:
  kubeProxyReplacement: false
  hubble: false
  operatorReplicas: 1
valuesSchema:
  type: object
  properties:
    kubeProxyReplacement:
      description: Do kube-proxy's work. The agents then reach the API server at the Cluster's endpoint.
      type: boolean
    hubble:
      description: Run Hubble in the agents, with certificates that are generated for each cluster.
      type: boolean
    operatorReplicas:
      description: Each needs a node of its own.
      type: integer
      minimum: 1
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
        [values.?chartValues.cilium.orValue({})]
          .filter(chart, chart.?routingMode.orValue('') != 'native' && !chart.?eni.enabled.orValue(false))
          .map(chart, {'protocol': ['udp', '17'], 'number': chart.?tunnelPort.orValue(0) != 0 ? chart.tunnelPort :
            chart.?tunnelProtocol.orValue('') == 'geneve' ? 6081 : 8472})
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
      the AWSCluster's security groups block Cilium's tunnel between nodes. Open UDP 8472, or 6081 for Geneve, in its spec.network.cni.cniIngressRules
  # The two API versions name the switch for port security, and the rules for all nodes, differently.
  - name: security-groups
    infrastructureKinds: [OpenStackCluster]
    rule: |
      !infrastructure.?spec.managedSecurityGroups.hasValue() ||
      infrastructure.spec.?disablePortSecurity.orValue(false) ||
      !infrastructure.spec.?managedNetwork.enablePortSecurity.orValue(true) ||
      [infrastructure.spec.managedSecurityGroups].all(groups, groups.?allowAllInClusterTraffic.orValue(false) || (
        [values.?chartValues.cilium.orValue({})]
          .filter(chart, chart.?routingMode.orValue('') != 'native' && !chart.?eni.enabled.orValue(false))
          .map(chart, {'protocol': ['udp', '17'], 'number': chart.?tunnelPort.orValue(0) != 0 ? chart.tunnelPort :
            chart.?tunnelProtocol.orValue('') == 'geneve' ? 6081 : 8472})
      ).all(port, ['workerNodesSecurityGroupRules', 'controlPlaneNodesSecurityGroupRules'].all(own,
        (own.startsWith('controlPlane') && !cluster.hasControlPlaneNodes) ||
        [own, 'allNodesSecurityGroupRules', 'clusterNodesSecurityGroupRules'].exists(field,
          groups[?field].orValue([]).exists(rule, rule.direction == 'ingress' &&
            rule.?protocol.orValue('').lowerAscii() in port.protocol + ['', 'any'] &&
            (!has(port.number) || rule.?portRangeMin.orValue(0) == 0 ||
              (rule.portRangeMin <= port.number && port.number <= rule.?portRangeMax.orValue(rule.portRangeMin))))))))
    message: >-
      the OpenStackCluster's security groups block Cilium's tunnel between nodes. Open UDP 8472, or 6081 for Geneve, in its spec.managedSecurityGroups
versions:
  - version: 1.20.0
