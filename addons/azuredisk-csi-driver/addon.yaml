name: azuredisk-csi-driver
description: CSI driver for Azure managed disks, with a default StorageClass
chart:
  repository: https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts
  name: azuredisk-csi-driver
  namespace: kube-system
values:
  storageClass: azure-disk
  reclaimPolicy: Delete
  storageClassParameters: { skuName: StandardSSD_LRS }
  replicas: 1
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
      description: Run the controller on the control plane nodes, with their identity. Default, if there are any.
      type: boolean
    kubeletDir:
      description: The kubelet's folder on the nodes. Default, by the kind of control plane.
      type: string
      pattern: '^/.*[^/]$'
    replicas:
      description: How many Pods the controller has. Each needs its own node.
      type: integer
      minimum: 1
    windows:
      description: Run the node plugin on Windows nodes too.
      type: boolean
unsupported:
  - controlPlanes: [Managed]
    except: [AKS]
    reason: it has no Azure disks, or runs this driver itself
versions:
  - version: 1.34.5
