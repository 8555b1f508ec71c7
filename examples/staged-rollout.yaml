# Each change goes to the canaries first, then to staging, then to a quarter of the fleet at a time.
#   outfitter rollout status network
# On AWS and OpenStack, first open Flannel's port between the nodes: see addons/flannel/README.md.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: network
spec:
  clusterSelector:
    matchLabels: { cni: flannel }
  strategy: Reconcile
  prune: true
  deletionGuard: { maxClusters: 10%, maxObjects: 50% }
  resources:
    - { kind: Addon, name: flannel, version: 0.28.9 }
  rollout:
    waves:
      - { name: canary, clusterSelector: { matchLabels: { tier: canary } }, soak: 10m }
      - { name: staging, clusterSelector: { matchLabels: { tier: staging } }, soak: 1h }
    maxConcurrent: 25%
    onFailure: Rollback
