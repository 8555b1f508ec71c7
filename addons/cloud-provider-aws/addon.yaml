name: cloud-provider-aws
description: Cloud controller manager for AWS, which initializes Nodes and runs load balancers
values:
  verbosity: 2
  extraArgs: []
valuesSchema:
  type: object
  properties:
    verbosity:
      description: The log level.
      type: integer
      minimum: 0
      maximum: 10
    clusterName:
      description: The name that the controller knows the cluster by. Default, the Cluster's.
      type: string
      minLength: 1
    extraArgs:
      description: More arguments for the controller.
      type: array
      items: { type: string }
# A cloud provider's minor version must be the cluster's.
versions:
  - { version: 1.32.8, kubernetes: 1.32.x }
  - { version: 1.33.4, kubernetes: 1.33.x }
  - { version: 1.34.3, kubernetes: 1.34.x }
  - { version: 1.35.2, kubernetes: 1.35.x }
  - { version: 1.36.1, kubernetes: 1.36.x }
