apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: tenant-baseline
spec:
  clusterSelector:
    matchExpressions: [{ key: env, operator: Exists }]
  strategy: Reconcile
  resources:
    - { kind: Addon, name: tenant-baseline, version: 1.x, catalog: platform }
  layers: []
