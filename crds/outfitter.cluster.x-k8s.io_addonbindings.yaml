# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonbindings.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: AddonBinding
    listKind: AddonBindingList
    plural: addonbindings
    singular: addonbinding
    shortNames:
      - ab
    categories:
      - cluster-api
      - outfitter
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: .spec.clusterName
        - name: Set
          type: string
          jsonPath: .spec.setName
        - name: Revision
          type: string
          jsonPath: .status.appliedRevision
          priority: 1
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Paused
          type: string
          jsonPath: .status.conditions[?(@.type=="Paused")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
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
                clusterName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: "cannot be changed: make a new AddonBinding"
                  description: Name of a Cluster in the binding's namespace.
                setName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: "cannot be changed: make a new AddonBinding"
                  description: Name of a ClusterResourceSet.
                setNamespace:
                  description: "Namespace of a fleet-wide set whose namespaceSelector matches this one. Default: the binding's."
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: "cannot be changed: make a new AddonBinding"
                values:
                  type: object
                  description: Values for this cluster only, merged over the set's.
                  x-kubernetes-preserve-unknown-fields: true
                patches:
                  description: Patches for this cluster only, applied after the set's.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      target:
                        type: object
                        properties:
                          group:
                            description: The API group. The core group is the empty string.
                            type: string
                            maxLength: 253
                          kind:
                            description: The object's kind.
                            type: string
                            minLength: 1
                            maxLength: 253
                          name:
                            description: The object's name.
                            type: string
                            minLength: 1
                            maxLength: 253
                          namespace:
                            description: The object's namespace, or targetNamespace if it specifies none.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          labelSelector:
                            description: The object's labels, as kubectl selects them, such as app=web,tier!=cache.
                            type: string
                            maxLength: 1024
                            pattern: ^\s*(!\s*[\w./-]+|[\w./-]+(\s*(==?|!=)(\s*[\w.-]+)?|\s+(in|notin)\s*\([\w.,\s-]*\))?)\s*(,\s*(!\s*[\w./-]+|[\w./-]+(\s*(==?|!=)(\s*[\w.-]+)?|\s+(in|notin)\s*\([\w.,\s-]*\))?)\s*)*$
                        minProperties: 1
                        description: Selects the objects that match every field given. It is an error if none does.
                      operations:
                        description: RFC 6902 operations, in order.
                        minItems: 1
                        maxItems: 100
                        type: array
                        items:
                          type: object
                          properties:
                            op:
                              type: string
                              enum:
                                - add
                                - remove
                                - replace
                                - move
                                - copy
                                - test
                              description: The operation.
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^(\/.*)?$
                              description: A JSON pointer to the field, such as /spec/replicas.
                            from:
                              description: A JSON pointer to the field that move and copy read.
                              type: string
                              maxLength: 1024
                              pattern: ^(\/.*)?$
                            value:
                              description: The value for add, replace and test.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                            - op
                            - path
                          x-kubernetes-validations:
                            - rule: "!(self.op in ['move', 'copy']) || has(self.from)"
                              message: move and copy need from
                      merge:
                        type: object
                        description: A strategic merge patch, as in a kustomization.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - target
                    x-kubernetes-validations:
                      - rule: has(self.operations) != has(self.merge)
                        message: a patch needs either operations or merge
                revision:
                  description: Pin this cluster to a revision from the set's rollout history.
                  type: string
                  pattern: ^[0-9a-f]{10}$
                suspend:
                  description: "Pause the binding: write nothing for this set to this cluster. Default: false."
                  type: boolean
              required:
                - clusterName
                - setName
              x-kubernetes-validations:
                - rule: has(self.setNamespace) == has(oldSelf.setNamespace)
                  message: "setNamespace cannot be changed: make a new AddonBinding"
              description: Which set goes on which cluster.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The metadata.generation that was last observed.
                appliedRevision:
                  description: The revision of the set that was last applied in full.
                  type: string
                sameAs:
                  description: A revision that is being rolled out, and that would give this cluster the same.
                  type: string
                resources:
                  description: The state of each entry of the set's resources.
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        description: The entry's kind.
                      name:
                        type: string
                        description: The entry's name.
                      version:
                        description: The version of an Addon or a HelmChart that was last applied in full.
                        type: string
                      applied:
                        type: boolean
                        description: Whether all of the entry's objects are in the cluster.
                      lastAppliedTime:
                        type: string
                        format: date-time
                        description: When the entry was last applied in full.
                    required:
                      - kind
                      - name
                      - applied
                selection:
                  type: object
                  properties:
                    layers:
                      description: The names of the layers that match, in order.
                      type: array
                      items:
                        type: string
                    valueFiles:
                      description: The paths of the value files that are read, in order.
                      type: array
                      items:
                        type: string
                  description: What the cluster's labels have chosen of the set. Absent if that is nothing.
                rollout:
                  type: object
                  properties:
                    ticket:
                      type: integer
                      format: int64
                      description: Identifies the assignment that this status reports on.
                    awaiting:
                      description: The update is blocked only by a missing kind, namespace or webhook, which may still appear.
                      type: boolean
                    sparesWorkloads:
                      description: The update has changed no workload, so the wave needs no default soak here.
                      type: boolean
                    isOwnFault:
                      description: The last good revision fails here in the same way, so the rollout skips this cluster.
                      type: boolean
                  required:
                    - ticket
                  description: The rollout's latest assignment of a revision to this cluster.
                position:
                  type: object
                  properties:
                    observed:
                      type: string
                      pattern: ^[0-9a-f]{10}$
                      description: The set's latest revision.
                    target:
                      type: string
                      pattern: ^[0-9a-f]{10}$
                      description: The revision that was being rolled out.
                    lastGood:
                      description: The last revision to pass every wave.
                      type: string
                      pattern: ^[0-9a-f]{10}$
                    attempt:
                      type: integer
                      format: int64
                      description: Counts up with each change of target.
                    promotion:
                      type: integer
                      format: int64
                      description: Counts up with each change of lastGood. Absent for a first revision.
                    sources:
                      description: The copies of repositories that the latest revision has.
                      type: array
                      items:
                        type: object
                        properties:
                          entry:
                            type: string
                            description: The entry of resources.
                          asked:
                            type: string
                            description: A digest of what the entry asks for. Marks are compared only while that is the same.
                          content:
                            type: string
                            description: A digest of the content.
                          fetchedAt:
                            type: integer
                            format: int64
                            description: When the source sent it, in epoch milliseconds.
                          version:
                            description: The chart's version, if the entry gives a range.
                            type: string
                          bases:
                            description: The commits of a folder's remote bases.
                            type: array
                            items:
                              type: object
                              properties:
                                revision:
                                  type: string
                                  description: The commit, or Flux's revision, of the repository that names the base.
                                base:
                                  type: string
                                  description: A digest of the base's URL and ref.
                                commit:
                                  type: string
                                  pattern: ^[0-9a-f]{40,64}$
                                  description: The commit that the ref named when that revision was first built.
                              required:
                                - revision
                                - base
                                - commit
                        required:
                          - entry
                          - asked
                          - content
                          - fetchedAt
                  required:
                    - observed
                    - target
                    - attempt
                  description: Where the rollout stood when the cluster was last synced. A lost or old rollout is rebuilt from these.
                bases:
                  description: The commits of the remote bases that the cluster was last offered.
                  type: array
                  items:
                    type: object
                    properties:
                      revision:
                        type: string
                        description: The commit, or Flux's revision, of the repository that names the base.
                      base:
                        type: string
                        description: A digest of the base's URL and ref.
                      commit:
                        type: string
                        pattern: ^[0-9a-f]{40,64}$
                        description: The commit that the ref named when that revision was first built.
                    required:
                      - revision
                      - base
                      - commit
                replaces:
                  description: The set is new on this cluster and would change what another set installed, so it waits for its wave.
                  type: boolean
                leftAsIs:
                  description: The first few objects that a rollback could not take back, each with the cause.
                  type: array
                  items:
                    type: string
                refetchAfter:
                  type: integer
                  format: int64
                  description: "Present while a stored copy of a source is older than the one in use: when that was fetched."
                server:
                  type: object
                  properties:
                    address:
                      type: string
                      description: The API server's address.
                    ca:
                      type: string
                      description: A digest of its CA certificates.
                    clusterUID:
                      type: string
                      description: The UID of the Cluster whose kubeconfig named it.
                  required:
                    - address
                    - ca
                    - clusterUID
                  description: The API server that has the set's inventory. Installing on another needs an approval.
                heldInstall:
                  type: object
                  properties:
                    action:
                      type: string
                      enum:
                        - Takeover
                        - Reinstall
                      description: "Takeover: it would lose a Helm release's values. Reinstall: the kubeconfig names another server."
                    digest:
                      type: string
                      description: Identifies what would be done.
                    since:
                      type: string
                      format: date-time
                      description: When it was first held.
                    cause:
                      type: string
                      description: Why it is held.
                  required:
                    - action
                    - digest
                    - since
                    - cause
                  description: A first install that waits for an AddonApproval.
                heldPrune:
                  type: object
                  properties:
                    digest:
                      type: string
                      description: Identifies the objects that would be deleted.
                    since:
                      type: string
                      format: date-time
                      description: When it was first held.
                    cause:
                      type: string
                      description: Why it is held.
                    objects:
                      type: string
                      description: The objects that would be deleted, or the first few.
                  required:
                    - digest
                    - since
                    - cause
                    - objects
                  description: A prune that waits for an AddonApproval.
                heldUninstall:
                  type: object
                  properties:
                    objects:
                      type: string
                      description: "The most that would be deleted: a count, and the first few objects."
                  required:
                    - objects
                  description: An uninstall that may not start yet.
                keep:
                  type: object
                  properties:
                    dropped:
                      description: The set had prune off while this cluster was behind, so the next update prunes nothing.
                      type: boolean
                    released:
                      description: The cluster left the set under deletionPolicy Orphan, so its objects are not uninstalled.
                      type: boolean
                    objects:
                      description: "Objects that the source annotates prune: disabled, as group/kind/namespace/name."
                      type: array
                      items:
                        type: string
                  description: What must not be deleted, because of changes to the set that this cluster has missed. It is stored in the cluster once that can be written to.
                history:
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
                  description: The last 10 changes to the cluster and the last 5 repairs, oldest first.
                reportedBy:
                  type: object
                  properties:
                    shard:
                      description: The controller's --shard.
                      type: string
                    watchFilter:
                      description: The controller's --watch-filter.
                      type: string
                    lease:
                      description: The Lease that the controller renews while it runs, as namespace/name.
                      type: string
                  description: The controller that keeps this status up.
                conditions:
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        description: The type of the condition.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition is true.
                      reason:
                        type: string
                        maxLength: 1024
                        description: The cause, as a CamelCase identifier.
                      message:
                        type: string
                        maxLength: 32768
                        description: The cause, in human-readable form.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The metadata.generation that was last observed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, Applied, Healthy and Paused. Also Drifted, Pruned, UpgradeHold and TeardownHold, if the set uses them.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The observed state. The source of truth is the inventory in the workload cluster.
          required:
            - spec
          description: An AddonBinding is one set on one cluster. Outfitter generates one for each cluster that a set selects. Write your own to bind a cluster that the selector does not match, or to give one cluster its own values.
