# A chart, with values for each cluster. No Helm release is stored: the chart's objects are reconciled like any others.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: log-agent
spec:
  clusterSelector:
    matchLabels: { logs: central }
  strategy: Reconcile
  prune: true
  deletionGuard: { maxClusters: 10%, maxObjects: 50% }
  resources:
    - kind: HelmChart
      name: log-agent
      namespace: logging
      chart:
        repository: https://charts.example.com
        name: log-agent
        version: 1.0.0
      valuesTemplate: |
        clusterName: {{cluster.name}}
        destination: {{values.destination}}
  values:
    destination: logs.example.com:4317
