# A version for each environment. Renovate raises dev's, and one edit promotes it to the next.
apiVersion: outfitter.cluster.x-k8s.io/v1alpha1
kind: ClusterResourceSet
metadata:
  name: ingress
spec:
  clusterSelector:
    matchExpressions: [{ key: env, operator: Exists }]
  strategy: Reconcile
  dependsOn: [{ provides: cni }]
  resources:
    - kind: HelmChart
      name: traefik
      namespace: ingress
      chart:
        repository: https://traefik.github.io/charts
        name: traefik
        version: 40.3.0 # production
  valueFiles:
    - sourceRef: { kind: AddonCatalog, name: platform }
      path: values/ingress/common.yaml
      into: chartValues.traefik
    - sourceRef: { kind: AddonCatalog, name: platform }
      path: values/ingress/env/{{cluster.labels.env}}.yaml
      into: chartValues.traefik
      optional: true
    - sourceRef: { kind: AddonCatalog, name: platform }
      path: values/ingress/cloud/{{cluster.labels.cloud}}.yaml
      into: chartValues.traefik
      optional: true
  layers:
    - name: dev
      clusterSelector: { matchLabels: { env: dev } }
      entries:
        traefik:
          # renovate: repository=https://traefik.github.io/charts chart=traefik
          version: 40.3.0 # dev
    - name: staging
      clusterSelector: { matchLabels: { env: staging } }
      entries:
        traefik:
          version: 40.3.0 # staging
