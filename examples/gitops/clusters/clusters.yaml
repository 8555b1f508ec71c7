# Only lint, diff and values read this file. Replace it with the output of: kubectl get clusters -A -o yaml
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: dev-1
  namespace: clusters
  labels: { env: dev, region: eu, cloud: aws }
spec:
  clusterNetwork:
    pods: { cidrBlocks: [10.1.0.0/16] }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: staging-1
  namespace: clusters
  labels: { env: staging, region: us, cloud: azure }
spec:
  clusterNetwork:
    pods: { cidrBlocks: [10.2.0.0/16] }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod-eu
  namespace: clusters
  labels: { env: production, region: eu, cloud: azure }
spec:
  clusterNetwork:
    pods: { cidrBlocks: [10.3.0.0/16] }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod-us
  namespace: clusters
  labels: { env: production, region: us, cloud: aws }
spec:
  clusterNetwork:
    pods: { cidrBlocks: [10.4.0.0/16] }
