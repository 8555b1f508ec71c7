# A CNI and a cloud provider from the built-in catalog. Opt a cluster in with:
#   kubectl label cluster NAME cni=flannel cloud=aws
#
# An AWSCluster's default security groups block Flannel's VXLAN, so open its port first. This replaces the list of rules:
#   kubectl patch awscluster NAME --type=merge --patch='{"spec":{"network":{"cni":{"cniIngressRules":[{"description":"Flannel VXLAN","protocol":"udp","fromPort":8472,"toPort":8472}]}}}}'
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: flannel
spec:
  clusterSelector:
    matchLabels: { cni: flannel }
  strategy: Reconcile
  resources:
    # Each cluster's Flannel gets that Cluster's pod CIDRs.
    - { kind: Addon, name: flannel, version: 0.28.x }
---
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: cloud-provider-aws
spec:
  clusterSelector:
    matchLabels: { cloud: aws }
  strategy: Reconcile
  resources:
    # Each cluster gets the version in this range that supports its Kubernetes version.
    - { kind: Addon, name: cloud-provider-aws, version: 1.x }
