apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: fleet
  namespace: flux-system
spec:
  url: https://git.example.com/platform/fleet.git
  ref: { branch: main }
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: fleet
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: fleet }
  path: ./fleet
  interval: 10m
  # A pruned set leaves its add-ons running, unless it has deletionPolicy: Delete.
  prune: true
