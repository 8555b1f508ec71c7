apiVersion: v1
kind: Namespace
metadata:
  name: kube-flannel
  labels:
    # The agent needs the host's network and files.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: flannel, namespace: kube-flannel }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: flannel }
rules:
  # Each node's subnet is its spec.podCIDR. Agents find each other through annotations on the Nodes.
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
  # An agent learns its node's name from its own Pod.
  - { apiGroups: [''], resources: [pods], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: flannel }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel }
subjects:
  - { kind: ServiceAccount, name: flannel, namespace: kube-flannel }
