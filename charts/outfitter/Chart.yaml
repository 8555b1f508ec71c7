apiVersion: v2
name: outfitter
description: Installs add-ons on Cluster API workload clusters and keeps them right
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
keywords: [cluster-api, addons]
annotations:
  artifacthub.io/license: Apache-2.0
