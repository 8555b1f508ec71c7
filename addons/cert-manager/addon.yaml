name: cert-manager
description: cert-manager, which issues and renews certificates
chart:
  repository: oci://quay.io/jetstack/charts
  name: cert-manager
  namespace: cert-manager
values:
  replicas: 1
valuesSchema:
  type: object
  properties:
    replicas:
      description: How many Pods the controller, the webhook and the CA injector each have.
      type: integer
      minimum: 1
allowNextMinor: true
# The ranges are those that cert-manager supports.
versions:
  - { version: 1.20.3, kubernetes: 1.32 - 1.35, chart: { version: v1.20.3 } }
  - { version: 1.21.1, kubernetes: 1.33 - 1.36, chart: { version: v1.21.1 } }
