# One version for all. A new one goes through dev and staging by itself, and reaches production by an approval.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: certificates
spec:
  clusterSelector:
    matchExpressions: [{ key: env, operator: Exists }]
  strategy: Reconcile
  dependsOn: [{ provides: cni }]
  resources:
    - { kind: Addon, name: cert-manager, version: 1.20.3 }
  layers:
    - name: production
      clusterSelector: { matchLabels: { env: production } }
      values: { replicas: 2 }
