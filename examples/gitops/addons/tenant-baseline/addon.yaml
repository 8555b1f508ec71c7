name: tenant-baseline
description: A namespace for a team's applications, which accepts traffic only from its own cluster
values:
  namespace: apps
valuesSchema:
  type: object
  properties:
    namespace: { type: string, minLength: 1 }
versions:
  - version: 1.0.0
