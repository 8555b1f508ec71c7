apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: aws
spec:
  clusterSelector:
    matchLabels: { cloud: aws }
  strategy: Reconcile
  resources:
    # Each cluster gets the version for its own Kubernetes.
    - { kind: Addon, name: cloud-provider-aws, version: 1.x }
  layers: []
---
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: aws-storage
spec:
  clusterSelector:
    matchLabels: { cloud: aws }
  strategy: Reconcile
  dependsOn: [{ provides: cni }]
  resources:
    - { kind: Addon, name: aws-ebs-csi-driver, version: 1.64.0 }
  valueFiles:
    - {
        sourceRef: { kind: AddonCatalog, name: platform },
        path: 'values/storage/{{cluster.labels.env}}.yaml',
        optional: true,
      }
  layers: []
