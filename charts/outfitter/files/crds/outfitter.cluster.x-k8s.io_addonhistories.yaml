# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonhistories.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: AddonHistory
    listKind: AddonHistoryList
    plural: addonhistories
    singular: addonhistory
    shortNames:
      - addonhist
    categories:
      - cluster-api
      - outfitter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              description: The group and version of this object.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                sets:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        description: The set's namespace.
                      name:
                        type: string
                        description: The set's name.
                      changes:
                        type: array
                        items:
                          type: object
                          properties:
                            time:
                              type: string
                              format: date-time
                              description: When the change was made, or last repeated.
                            reason:
                              type: string
                              enum:
                                - Install
                                - NewRevision
                                - Rollback
                                - KubernetesUpgrade
                                - ClusterInputs
                                - DriftRepair
                                - Prune
                                - Uninstall
                              description: Why the cluster was changed.
                            message:
                              type: string
                              description: "The cause in detail: which inputs changed, or whose drift was repaired."
                            revision:
                              description: The revision of the set that was applied.
                              type: string
                            previousRevision:
                              description: The revision before, if it was another.
                              type: string
                            versions:
                              description: The add-ons and charts whose version changed.
                              type: array
                              items:
                                type: object
                                properties:
                                  kind:
                                    type: string
                                    description: "The entry's kind: Addon or HelmChart."
                                  name:
                                    type: string
                                    description: The entry's name.
                                  from:
                                    description: The version before. Absent if the entry is new.
                                    type: string
                                  to:
                                    description: The version after. Absent if the entry has left the set.
                                    type: string
                                required:
                                  - kind
                                  - name
                            objects:
                              description: The first few objects, workloads first.
                              type: array
                              items:
                                type: object
                                properties:
                                  action:
                                    type: string
                                    description: create, update, recreate, repair or delete.
                                  object:
                                    type: string
                                    description: Its kind, namespace and name.
                                required:
                                  - action
                                  - object
                            objectCount:
                              type: integer
                              description: How many objects were written or deleted.
                            incomplete:
                              description: The change was begun, and has not been applied in full.
                              type: boolean
                            count:
                              description: How often the same repair was made, if more than once.
                              type: integer
                            firstTime:
                              type: string
                              format: date-time
                              description: When the first of those repairs was made, or a change in several steps began.
                          required:
                            - time
                            - reason
                            - message
                            - objectCount
                        description: Its last changes to the cluster, oldest first.
                    required:
                      - namespace
                      - name
                      - changes
                  description: Each set that has changed the cluster.
              required:
                - sets
              description: Outfitter writes this. It is no status, since clusterctl move and most restores drop those.
          required:
            - spec
          description: An AddonHistory has the last changes to the Cluster of the same name, also those of sets that have left it. "outfitter history" prints it.
