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
versions:
  - version: 1.20.0
