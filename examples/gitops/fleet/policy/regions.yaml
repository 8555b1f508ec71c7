# Appended to each set's own layers. The region us pulls from the makers' registries.
- op: add
  path: /spec/layers/-
  value:
    name: eu
    clusterSelector: { matchLabels: { region: eu } }
    mirrors:
      # For a registry that needs a login, add secretRef: { name: registry-eu }.
      - { from: quay.io, to: registry.eu.example.com/quay }
      - { from: registry.k8s.io, to: registry.eu.example.com/k8s }
      - { from: docker.io, to: registry.eu.example.com/docker }
