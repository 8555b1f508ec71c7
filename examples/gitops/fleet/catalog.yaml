apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: AddonCatalog
metadata:
  name: platform
spec:
  git:
    url: https://git.example.com/platform/fleet.git
    ref: main
    path: addons
    # For a private repository: secretRef: { name: git }
  interval: 1m
