name: metrics-server
description: The metrics API, for kubectl top and the autoscalers
chart:
  repository: https://kubernetes-sigs.github.io/metrics-server
  name: metrics-server
  namespace: kube-system
values:
  kubeletInsecureTLS: false
  replicas: 1
valuesSchema:
  type: object
  properties:
    kubeletInsecureTLS:
      description: Do not check the kubelets' certificates. kubeadm's are self-signed unless serverTLSBootstrap is on.
      type: boolean
    replicas:
      description: How many Pods.
      type: integer
      minimum: 1
unsupported:
  - controlPlanes: [AKS, GKE, OpenShift]
    reason: it serves the metrics API itself
versions:
  - version: 0.8.1
    chart: { version: 3.13.1 }
