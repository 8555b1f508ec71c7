# One template for the fleet, and a Secret of values for each cluster.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: vcenter-credentials
spec:
  clusterSelector:
    matchLabels: { cloud: vsphere }
  strategy: Reconcile
  targetNamespace: kube-system
  resources:
    - { kind: ConfigMap, name: vcenter-credentials, template: true }
  values:
    vcenter: { server: vcenter.example.com }
  valuesFrom:
    - { kind: Secret, name: '{{cluster.name}}-vcenter', as: vcenter }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: vcenter-credentials
data:
  secret.yaml: |
    apiVersion: v1
    kind: Secret
    metadata:
      name: vcenter-credentials
    stringData:
      {{values.vcenter.server}}.username: {{values.vcenter.username}}
      {{values.vcenter.server}}.password: {{values.vcenter.password}}
---
apiVersion: v1
kind: Secret
metadata:
  name: edge-1-vcenter
  labels:
    # Without this label Outfitter refuses to read the Secret.
    outfitter.cluster.x-k8s.io/values: 'true'
stringData:
  username: edge-1@vsphere.local
  password: 'an example: "replace" me'
