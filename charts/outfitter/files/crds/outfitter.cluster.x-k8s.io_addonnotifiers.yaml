# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonnotifiers.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: AddonNotifier
    listKind: AddonNotifierList
    plural: addonnotifiers
    singular: addonnotifier
    shortNames:
      - addonnote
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
        - name: Format
          type: string
          jsonPath: .spec.format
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
                format:
                  type: string
                  enum:
                    - Slack
                    - Teams
                    - JSON
                  description: What the receiver takes.
                secretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      description: 'Name of a Secret in the same namespace. It must have the label outfitter.cluster.x-k8s.io/values: "true" or the type addons.cluster.x-k8s.io/resource-set.'
                  required:
                    - name
                  description: The key url is the receiver's address. With JSON, the key token signs each message. ca.crt adds a CA to trust.
                setSelector:
                  description: "Selects sets in this namespace by their labels. Default: all."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all have these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Label requirements that must all be met.
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values for In and NotIn.
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                  x-kubernetes-map-type: atomic
                events:
                  description: "What to tell of. Default: all but RolloutComplete."
                  maxItems: 10
                  type: array
                  items:
                    type: string
                    enum:
                      - ApprovalNeeded
                      - RolloutHalted
                      - RolledBack
                      - RolloutComplete
                      - Failed
                      - Recovered
              required:
                - format
                - secretRef
              description: Where the messages go, and what they are about.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The metadata.generation that was last observed.
                pending:
                  description: The messages that the receiver has yet to take, oldest first.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        description: Stays the same each time that this message is tried.
                      time:
                        type: string
                        format: date-time
                        description: When it was noticed.
                      event:
                        type: string
                        enum:
                          - ApprovalNeeded
                          - RolloutHalted
                          - RolledBack
                          - RolloutComplete
                          - Failed
                          - Recovered
                          - Test
                        description: What has happened.
                      namespace:
                        type: string
                        description: The set's namespace.
                      set:
                        type: string
                        description: The set's name. Empty in a test.
                      message:
                        type: string
                        description: The cause.
                      clusters:
                        type: array
                        items:
                          type: string
                        description: The clusters that it concerns.
                      commands:
                        type: array
                        items:
                          type: object
                          properties:
                            purpose:
                              type: string
                              description: What it is for.
                            command:
                              type: string
                              description: What to run.
                          required:
                            - purpose
                            - command
                        description: What a person can do about it.
                    required:
                      - id
                      - time
                      - event
                      - namespace
                      - set
                      - message
                      - clusters
                      - commands
                lastSentTime:
                  type: string
                  format: date-time
                  description: When the receiver last took a message.
                lastTest:
                  description: The id of the last test that was asked for.
                  type: string
                told:
                  description: What has been told of each set, so that it is not told again.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The set's name.
                      waits:
                        description: The approvals, the stopped rollout and the faults of the set that last.
                        type: array
                        items:
                          type: string
                      causes:
                        description: The failures of clusters that last.
                        type: array
                        items:
                          type: object
                          properties:
                            id:
                              type: string
                              description: Identifies the cause.
                            text:
                              type: string
                              description: A digest of its latest text.
                            clusters:
                              type: array
                              items:
                                type: string
                              description: Some of the clusters that have it.
                          required:
                            - id
                            - text
                            - clusters
                      isTroubled:
                        description: A failure has been told, and no recovery yet.
                        type: boolean
                      rolledOut:
                        description: The last revision that was seen to be rolled out.
                        type: string
                    required:
                      - name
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
                  description: "Ready: the Secret is sound, and the receiver took the last message that was tried."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: What has been sent, and what has yet to be.
          required:
            - spec
          description: An AddonNotifier sends a message when a set in its namespace needs a person, and when it has recovered.
