apiVersion: v1
kind: Namespace
metadata:
  name: tigera-operator
  labels:
    # The operator runs on the host's network.
    pod-security.kubernetes.io/enforce: privileged
