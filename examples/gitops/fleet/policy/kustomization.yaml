# What every set shares: its waves, its guards and each region's registry.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: ClusterResourceSet }
    path: rollout.yaml
  - target: { kind: ClusterResourceSet }
    path: regions.yaml
