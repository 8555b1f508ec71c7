apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: fleet
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/fleet.git
    targetRevision: main
    path: fleet
  destination:
    name: in-cluster
    namespace: fleet
  syncPolicy:
    # A pruned set leaves its add-ons running, unless it has deletionPolicy: Delete.
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true]
