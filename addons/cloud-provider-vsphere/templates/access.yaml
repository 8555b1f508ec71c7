apiVersion: v1
kind: ServiceAccount
metadata: { name: cloud-controller-manager, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: 'system:cloud-controller-manager' }
rules:
  # Initializing Nodes, and removing those whose instance is gone.
  - { apiGroups: [''], resources: [nodes], verbs: ['*'] }
  - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
  # Leader election.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update] }
  - { apiGroups: [''], resources: [endpoints], verbs: [get, list, watch, create, update] }
  # Checking who asks for its metrics.
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch, update] }
  # Load balancers and volumes.
  - { apiGroups: [''], resources: [services, services/status], verbs: [list, watch, patch, update] }
  - { apiGroups: [''], resources: [persistentvolumes], verbs: [get, list, watch, update] }
  # It follows its credentials through the API.
  - { apiGroups: [''], resources: [secrets], verbs: [get, list, watch] }
  # For running each of its loops under a ServiceAccount of its own.
  - { apiGroups: [''], resources: [serviceaccounts], verbs: [get, list, watch, create, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: 'system:cloud-controller-manager' }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:cloud-controller-manager' }
subjects:
  - { kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: 'cloud-controller-manager:apiserver-authentication-reader', namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader }
subjects:
  - { kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system }
