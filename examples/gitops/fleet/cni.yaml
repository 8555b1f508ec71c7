# On AWS, first open Cilium's port between the nodes: see addons/cilium/README.md in Outfitter's repository.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: cni
spec:
  clusterSelector:
    matchExpressions: [{ key: env, operator: Exists }]
  strategy: Reconcile
  resources:
    - kind: Addon
      name: cilium
      # An exact version, so that the CNI changes only by a commit here.
      version: 1.20.0
      valuesTemplate: |
        cluster:
          name: {{cluster.name}}
  layers:
    - name: production
      clusterSelector: { matchLabels: { env: production } }
      values: { operatorReplicas: 2 }
