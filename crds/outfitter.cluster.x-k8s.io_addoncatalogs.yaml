# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addoncatalogs.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: AddonCatalog
    listKind: AddonCatalogList
    plural: addoncatalogs
    singular: addoncatalog
    shortNames:
      - addoncat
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
        - name: Commit
          type: string
          jsonPath: .status.commit
        - name: URL
          type: string
          jsonPath: .spec.git.url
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
                git:
                  description: The Git repository that holds the catalog.
                  type: object
                  properties:
                    url:
                      type: string
                      maxLength: 1024
                      pattern: ^((https?|ssh):\/\/([A-Za-z0-9_][-A-Za-z0-9._]*@)?[A-Za-z0-9[][-A-Za-z0-9._:[\]]*\/|[A-Za-z0-9_][-A-Za-z0-9._]*@[A-Za-z0-9][-A-Za-z0-9.]*:\/?)[A-Za-z0-9_~.][-A-Za-z0-9_~.%/+]*$
                      description: "The repository: https://host/path, ssh://user@host/path or user@host:path."
                    ref:
                      description: "A branch, a tag or a commit. Default: the repository's default branch."
                      type: string
                      maxLength: 255
                      pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$
                    path:
                      description: "The catalog's folder in the repository. Default: its root."
                      type: string
                      maxLength: 1024
                    secretRef:
                      description: "Credentials. HTTPS: username and password, or bearerToken; ca.crt, tls.crt and tls.key. SSH: identity, known_hosts, and password for an encrypted key."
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
                    plainHTTP:
                      description: "Send the login to an http:// URL, unencrypted. Default: false."
                      type: boolean
                  required:
                    - url
                sourceRef:
                  description: "In place of git: a Flux source whose artifact holds the catalog."
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - GitRepository
                        - OCIRepository
                        - Bucket
                      description: One of Flux's sources.
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      description: Its name, in the same namespace.
                  required:
                    - kind
                    - name
                path:
                  description: "With sourceRef: the catalog's folder in the artifact. Default: its root."
                  type: string
                  maxLength: 1024
                interval:
                  description: "With git: how often to check for a new commit. Default: 5m."
                  type: string
                  minLength: 2
                  maxLength: 32
                  pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
              x-kubernetes-validations:
                - rule: has(self.git) != has(self.sourceRef)
                  message: a catalog must give either git or sourceRef
                - rule: has(self.sourceRef) || !has(self.path)
                  message: path goes with sourceRef. With git, give git.path
              description: Where the catalog is, and how often it is read.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The metadata.generation that was last observed.
                commit:
                  description: The last good commit, which is the one in use.
                  type: string
                latestCommit:
                  description: The newest commit that was fetched. Directory entries are built from it.
                  type: string
                fetchedAt:
                  type: integer
                  format: int64
                  description: When the repository gave latestCommit as its newest, in epoch milliseconds.
                lastHandledRefresh:
                  description: The annotation outfitter.cluster.x-k8s.io/refresh at the last fetch.
                  type: string
                addons:
                  description: The add-ons in that commit.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The add-on's name.
                      versions:
                        type: array
                        items:
                          type: string
                        description: The add-on's versions.
                    required:
                      - name
                      - versions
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
                  description: Ready, which is false while the newest commit cannot be used, and Paused.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: The commit in use, and whether a newer one was rejected.
          required:
            - spec
          description: An AddonCatalog is a repository, with add-ons or plain folders, that the sets in its namespace can use.
