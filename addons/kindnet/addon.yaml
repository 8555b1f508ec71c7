name: kindnet
description: kindnet, a routed network with network policies, for nodes that share a layer 2 network
provides: [cni]
values:
  networkPolicy: true
  masquerade: true
  dnsCaching: true
  verbosity: 2
  extraArgs: []
valuesSchema:
  type: object
  properties:
    networkPolicy:
      description: Enforce NetworkPolicies.
      type: boolean
    masquerade:
      description: Give traffic that leaves the cluster the node's address.
      type: boolean
    dnsCaching:
      description: Cache DNS answers on each node. For this the agent may reach the kubelets' API.
      type: boolean
    verbosity:
      description: The log level.
      type: integer
      minimum: 0
      maximum: 10
    extraArgs:
      description: More arguments for the agent.
      type: array
      items: { type: string }
unsupported:
  - controlPlanes: [Managed]
    reason: it runs a network of its own, or gives its Nodes no spec.podCIDR
prerequisites:
  - name: pod-routes
    infrastructureKinds: [AWSCluster]
    rule: 'false'
    message: a VPC has no routes to the Pods, and drops packets that come from their addresses. Use a CNI with a tunnel
  # The two API versions name the switch for port security, and the rules for all nodes, differently.
  - name: security-groups
    infrastructureKinds: [OpenStackCluster]
    rule: |
      !infrastructure.?spec.managedSecurityGroups.hasValue() ||
      infrastructure.spec.?disablePortSecurity.orValue(false) ||
      !infrastructure.spec.?managedNetwork.enablePortSecurity.orValue(true) ||
      [infrastructure.spec.managedSecurityGroups].all(groups, groups.?allowAllInClusterTraffic.orValue(false) || (
        [{'protocol': []}]
      ).all(port, ['workerNodesSecurityGroupRules', 'controlPlaneNodesSecurityGroupRules'].all(own,
        (own.startsWith('controlPlane') && !cluster.hasControlPlaneNodes) ||
        [own, 'allNodesSecurityGroupRules', 'clusterNodesSecurityGroupRules'].exists(field,
          groups[?field].orValue([]).exists(rule, rule.direction == 'ingress' &&
            rule.?protocol.orValue('').lowerAscii() in port.protocol + ['', 'any'] &&
            (!has(port.number) || rule.?portRangeMin.orValue(0) == 0 ||
              (rule.portRangeMin <= port.number && port.number <= rule.?portRangeMax.orValue(rule.portRangeMin))))))))
    message: >-
      the OpenStackCluster's security groups block traffic between Pods. Allow all traffic from the pod CIDRs in its spec.managedSecurityGroups
versions:
  - version: 1.0.0
