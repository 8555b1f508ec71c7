apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: azure
spec:
  clusterSelector:
    matchLabels: { cloud: azure }
  strategy: Reconcile
  resources:
    - { kind: Addon, name: cloud-provider-azure, version: 1.x }
  layers: []
---
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: azure-storage
spec:
  clusterSelector:
    matchLabels: { cloud: azure }
  strategy: Reconcile
  dependsOn: [{ provides: cni }]
  resources:
    - { kind: Addon, name: azuredisk-csi-driver, version: 1.34.5 }
  valueFiles:
    - {
        sourceRef: { kind: AddonCatalog, name: platform },
        path: 'values/storage/{{cluster.labels.env}}.yaml',
        optional: true,
      }
  layers: []
