# On AWS and OpenStack, first open Flannel's port between the nodes: see addons/flannel/README.md.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: flannel
spec:
  namespaceSelector: {}
  clusterSelector:
    matchLabels: { cni: flannel }
  strategy: Reconcile
  prune: true
  deletionGuard: { maxClusters: 10%, maxObjects: 50% }
  resources:
    # An exact version, so that the CNI changes only by a commit here.
    - { kind: Addon, name: flannel, version: 0.28.9 }
---
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: tenant-baseline
spec:
  namespaceSelector: {}
  clusterSelector:
    matchExpressions: [{ key: cni, operator: Exists }]
  strategy: Reconcile
  prune: true
  deletionGuard: { maxClusters: 10%, maxObjects: 50% }
  resources:
    - { kind: Addon, name: tenant-baseline, version: 1.x, catalog: platform }
