# The vSphere cloud provider, with a vCenter login for each cluster. The server and its thumbprint come from each
# Cluster's VSphereCluster, and the version follows each cluster's Kubernetes version.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: cloud-provider-vsphere
spec:
  clusterSelector:
    matchLabels: { cloud: vsphere }
  strategy: Reconcile
  # A running controller keeps the login that it has, so a new one must replace its Pods.
  restartOnChange: true
  resources:
    - { kind: Addon, name: cloud-provider-vsphere, version: 1.x }
  values:
    datacenter: dc-1
  valuesFrom:
    - { kind: Secret, name: '{{cluster.name}}-vsphere' }
---
# Create one such Secret for each cluster. Without the label, Outfitter will not read it.
apiVersion: v1
kind: Secret
metadata:
  name: edge-1-vsphere
  labels:
    outfitter.cluster.x-k8s.io/values: 'true'
stringData:
  username: edge-1@vsphere.local
  password: replace-me
