name: aws-ebs-csi-driver
description: CSI driver for Amazon EBS volumes, with a default StorageClass
chart:
  repository: https://kubernetes-sigs.github.io/aws-ebs-csi-driver
  name: aws-ebs-csi-driver
  namespace: kube-system
values:
  storageClass: ebs
  reclaimPolicy: Delete
  storageClassParameters: { type: gp3, encrypted: 'true' }
  replicas: 2
  windows: false
valuesSchema:
  type: object
  properties:
    storageClass:
      description: The name of the StorageClass. With an empty one, no class is made.
      type: string
      pattern: '^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$'
    defaultStorageClass:
      description: Make it the cluster's default class. Default, only if the cluster has none when the class is made.
      type: boolean
    reclaimPolicy:
      description: What becomes of a volume when its claim is deleted.
      enum: [Delete, Retain]
    storageClassParameters:
      description: The class's parameters for the driver.
      type: object
      additionalProperties: { type: string }
    runOnControlPlane:
      description: Run the controller on the control plane nodes, whose instance profile may manage volumes. Default, if there are any.
      type: boolean
    kubeletDir:
      description: The kubelet's folder on the nodes. Default, by the kind of control plane.
      type: string
      pattern: '^/.*[^/]$'
    replicas:
      description: How many Pods the controller has.
      type: integer
      minimum: 1
    windows:
      description: Run the node plugin on Windows nodes too.
      type: boolean
    clusterName:
      description: The name in each volume's tag kubernetes.io/cluster/NAME. Default, the Cluster's.
      type: string
      minLength: 1
unsupported:
  - controlPlanes: [Managed]
    except: [EKS]
    reason: it has no EBS volumes, or runs this driver itself
versions:
  - version: 1.64.0
    chart: { version: 2.64.0 }
