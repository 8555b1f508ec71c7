# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonapprovals.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: AddonApproval
    listKind: AddonApprovalList
    plural: addonapprovals
    singular: addonapproval
    shortNames:
      - addonok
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
        - name: Set
          type: string
          jsonPath: .spec.setName
        - name: ID
          type: string
          jsonPath: .spec.id
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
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
                setName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  description: Name of a ClusterResourceSet in the approval's namespace.
                id:
                  type: string
                  pattern: ^[0-9a-f]{10}$
                  description: An id from the set's status.approvals.
              required:
                - setName
                - id
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: "cannot be changed: make a new AddonApproval"
              description: The held action to approve.
            status:
              type: object
              properties:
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
                  description: Ready, with the reason Used, NothingHeld (no such id) or SetNotFound.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The outcome. An approval that has a status cannot be used again.
          required:
            - spec
          description: An AddonApproval approves one held wave or deletion of a set. It is used once.
