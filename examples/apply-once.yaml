# A core ClusterResourceSet with nothing changed but its apiVersion. The objects are created once and then left alone.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: priorities
spec:
  clusterSelector:
    matchLabels: { priorities: standard }
  resources:
    - { kind: ConfigMap, name: priorities }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: priorities
data:
  classes.yaml: |
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata:
      name: batch-work
    value: 100
    preemptionPolicy: Never
