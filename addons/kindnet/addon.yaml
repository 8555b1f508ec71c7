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
versions:
  - version: 1.0.0
