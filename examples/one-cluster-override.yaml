# Gives one cluster its own values and a patch for the set "flannel" of built-in-addons.yaml. It takes the place of the
# generated binding with no reinstall, and it works whether or not the set's selector matches the cluster.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: AddonBinding
metadata:
  name: edge-1-flannel
spec:
  clusterName: edge-1
  setName: flannel
  values:
    backend: host-gw
  patches:
    - target: { kind: DaemonSet, name: kube-flannel-ds }
      operations:
        - { op: add, path: /spec/minReadySeconds, value: 10 }
