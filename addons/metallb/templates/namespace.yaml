apiVersion: v1
kind: Namespace
metadata:
  name: metallb-system
  labels:
    # The speakers need the host's network and raw sockets.
    pod-security.kubernetes.io/enforce: privileged
