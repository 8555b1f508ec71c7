# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterresourcesets.outfitter.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
spec:
  group: outfitter.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: ClusterResourceSet
    listKind: ClusterResourceSetList
    plural: clusterresourcesets
    singular: clusterresourceset
    shortNames:
      - addonset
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
        - name: Clusters
          type: integer
          jsonPath: .status.clusters.matched
        - name: Updated
          type: integer
          jsonPath: .status.clusters.updated
        - name: Failed
          type: integer
          jsonPath: .status.clusters.failed
        - name: Revision
          type: string
          jsonPath: .status.revision
          priority: 1
        - name: Rollout
          type: string
          jsonPath: .status.rollout.phase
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
                clusterSelector:
                  description: Selects Clusters in the set's namespace. Without it, only AddonBindings that you write apply.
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
                  x-kubernetes-validations:
                    - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      message: "an empty selector would match every cluster: name a label, or leave the selector out"
                namespaceSelector:
                  description: Extends the set to matching namespaces; {} matches all. The set must be in a --fleet-namespace.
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
                strategy:
                  description: "ApplyOnce creates each entry once per cluster. Reconcile applies every change. Default: ApplyOnce."
                  type: string
                  enum:
                    - ApplyOnce
                    - Reconcile
                resources:
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - ConfigMap
                          - Secret
                          - Addon
                          - HelmChart
                          - Directory
                        description: Where the objects come from. A Secret must have the type addons.cluster.x-k8s.io/resource-set.
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        description: An add-on, a Helm release, a ConfigMap or Secret in the set's namespace, or any name for a Directory.
                      template:
                        description: "Render the ConfigMap or Secret as a Handlebars template for each cluster. Default: false."
                        type: boolean
                      version:
                        description: An Addon's version or range. Each cluster gets the highest one that supports its Kubernetes version.
                        type: string
                        minLength: 1
                        maxLength: 128
                      extraVersions:
                        description: Versions of an Addon to offer beside those in its range. Each gets the templates and values of the catalog's nearest lower version.
                        maxItems: 20
                        type: array
                        items:
                          type: object
                          properties:
                            version:
                              type: string
                              maxLength: 128
                              pattern: ^[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                              description: The maker's version, such as 1.38.0.
                            kubernetes:
                              description: The Kubernetes versions that it is for, such as 1.38.x. Required if the catalog's versions have such a range.
                              type: string
                              minLength: 1
                              maxLength: 128
                            chartVersion:
                              description: The version of its chart, if that is numbered differently.
                              type: string
                              maxLength: 128
                              pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                          required:
                            - version
                      catalog:
                        description: "The AddonCatalog, in the set's namespace, that provides the Addon. Default: the built-in catalog."
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      chart:
                        description: Where a HelmChart's chart is.
                        type: object
                        properties:
                          repository:
                            type: string
                            maxLength: 1024
                            pattern: ^(https?|oci):\/\/[A-Za-z0-9[][-A-Za-z0-9._:[\]]*(\/[^\s?#]*)?$
                            description: URL of a chart repository, or the oci:// registry path that contains the chart.
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9._]*$
                            description: The chart's name.
                          version:
                            type: string
                            maxLength: 128
                            pattern: ^[0-9vxX*~^<>=!][-+.0-9A-Za-z*~^<>=!|, ]*$
                            description: The chart's version, or a range such as 1.x or >=1.2.0 <2.0.0. A range gets its highest version.
                          interval:
                            description: "How often to look for a new version. Default: 1h for a range, and never for an exact version."
                            type: string
                            minLength: 2
                            maxLength: 32
                            pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
                          secretRef:
                            description: "Credentials: username and password, bearerToken or .dockerconfigjson. TLS: ca.crt, tls.crt and tls.key."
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
                            description: "Connect to an oci:// registry without TLS, or send the login to an http:// repository. Default: false."
                            type: boolean
                          sourceRef:
                            description: "In place of repository, name and version: the repository that has the chart's folder."
                            type: object
                            properties:
                              kind:
                                type: string
                                enum:
                                  - AddonCatalog
                                  - GitRepository
                                  - OCIRepository
                                  - Bucket
                                description: An AddonCatalog, or one of Flux's sources.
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
                            description: The chart's folder, from the repository's root, which is the default.
                            type: string
                            maxLength: 1024
                          valuesFiles:
                            description: Files, from the repository's root, that are merged in order and replace the chart's values.yaml, as in Flux.
                            maxItems: 20
                            type: array
                            items:
                              type: string
                              maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "has(self.sourceRef) ? !has(self.repository) && !has(self.name) && !has(self.version) && !has(self.interval) && !has(self.secretRef) : has(self.repository) && has(self.name) && has(self.version)"
                            message: a chart must give repository, name and version, or else sourceRef, which takes none of those and no interval or secretRef
                          - rule: has(self.sourceRef) || (!has(self.path) && !has(self.valuesFiles))
                            message: path and valuesFiles go with sourceRef
                      namespace:
                        description: "A HelmChart's release namespace, which is created if missing. Default: targetNamespace. For a Directory, a namespace that replaces those of its objects."
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      valuesTemplate:
                        description: Template for the values of the entry's chart. values.chartValues.<name> is merged over them. For an Addon with no chart it gives the add-on's values, and values is merged over them.
                        type: string
                        maxLength: 262144
                      hooks:
                        description: "Whether a chart's hooks run. Use Skip for a CNI whose hook Jobs need the Pod network. Default: Run."
                        type: string
                        enum:
                          - Run
                          - Skip
                      sourceRef:
                        description: The repository of a Directory, in the set's namespace.
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                              - AddonCatalog
                              - GitRepository
                              - OCIRepository
                              - Bucket
                            description: An AddonCatalog, or one of Flux's sources.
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
                        description: "A Directory's folder: a kustomization if it has one, else manifests. It starts at the repository's root, which is the default."
                        type: string
                        maxLength: 1024
                      components:
                        description: Kustomize components to add to a Directory, by their paths from its folder.
                        maxItems: 20
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                      kustomize:
                        type: object
                        properties:
                          patches:
                            description: Patches that follow those of the folder's kustomization.
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                patch:
                                  type: string
                                  maxLength: 65536
                                  description: A strategic merge patch or a JSON patch, in YAML.
                                target:
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression for the API group.
                                      type: string
                                      maxLength: 256
                                    version:
                                      description: A regular expression for the API version.
                                      type: string
                                      maxLength: 256
                                    kind:
                                      description: A regular expression for the kind.
                                      type: string
                                      maxLength: 256
                                    name:
                                      description: A regular expression for the name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: A regular expression for the namespace.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: A label selector, as kubectl takes it.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: The same for annotations.
                                      type: string
                                      maxLength: 1024
                                  description: "The objects to patch. Default: the one that the patch names."
                              required:
                                - patch
                          images:
                            description: Images to replace. One of the same name in the folder's kustomization gives way.
                            maxItems: 100
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 512
                                  description: The image to replace, without its tag.
                                newName:
                                  description: Its new name.
                                  type: string
                                  maxLength: 512
                                newTag:
                                  description: Its new tag.
                                  type: string
                                  maxLength: 512
                                digest:
                                  description: Its new digest, which replaces the tag.
                                  type: string
                                  maxLength: 512
                              required:
                                - name
                          namePrefix:
                            description: Replaces the kustomization's namePrefix.
                            type: string
                            minLength: 1
                            maxLength: 253
                          nameSuffix:
                            description: Replaces the kustomization's nameSuffix.
                            type: string
                            minLength: 1
                            maxLength: 253
                        description: Fields for a Directory's own kustomization, as a Flux Kustomization has them.
                      fileRules:
                        description: "Choose a Directory's files as Flux does: .yaml and .yml, also in hidden folders, less those in .sourceignore. Default: .yaml, .yml and .json that are not hidden."
                        type: string
                        enum:
                          - Flux
                      substitute:
                        description: "Replaces Flux's post-build variables in a Directory, or in a HelmChart's chartValues. Each value is a template. Other names are read from values. Absent: the text is left alone."
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 32768
                        maxProperties: 200
                    required:
                      - kind
                      - name
                    x-kubernetes-validations:
                      - rule: (self.kind == 'Addon') == has(self.version)
                        message: an Addon must give a version, and no other kind may
                      - rule: self.kind in ['ConfigMap', 'Secret'] || !has(self.template)
                        message: template is for a ConfigMap or a Secret
                      - rule: self.kind == 'Addon' || !has(self.catalog)
                        message: catalog is for an Addon
                      - rule: self.kind == 'Addon' || !has(self.extraVersions)
                        message: extraVersions is for an Addon
                      - rule: (self.kind == 'HelmChart') == has(self.chart)
                        message: a HelmChart must give a chart, and no other kind may
                      - rule: self.kind in ['HelmChart', 'Directory'] || !has(self.__namespace__)
                        message: namespace is for a HelmChart or a Directory
                      - rule: self.kind in ['HelmChart', 'Addon'] || !has(self.valuesTemplate)
                        message: valuesTemplate is for a HelmChart or an Addon
                      - rule: (self.kind == 'Directory') == has(self.sourceRef)
                        message: a Directory must give a sourceRef, and no other kind may
                      - rule: self.kind == 'Directory' || (!has(self.path) && !has(self.components) && !has(self.kustomize) && !has(self.fileRules))
                        message: path, components, kustomize and fileRules are for a Directory
                      - rule: self.kind in ['Directory', 'HelmChart'] || !has(self.substitute)
                        message: substitute is for a Directory or a HelmChart
                      - rule: self.kind in ['HelmChart', 'Addon'] || !has(self.hooks)
                        message: hooks is for a HelmChart or an Addon
                      - rule: self.kind != 'HelmChart' || size(self.name) <= 53
                        message: a release's name has at most 53 characters
                  x-kubernetes-validations:
                    - rule: self.all(a, self.all(b, a.name != b.name || a.kind != b.kind || a == b))
                      message: two resources of one kind and name must be the same
                  description: The entries to install. Their objects are sorted together into apply order.
                values:
                  type: object
                  description: Values for templates, merged over an add-on's defaults.
                  x-kubernetes-preserve-unknown-fields: true
                valueFiles:
                  description: YAML files in a repository that are merged over values, in order.
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    properties:
                      sourceRef:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                              - AddonCatalog
                              - GitRepository
                              - OCIRepository
                              - Bucket
                            description: An AddonCatalog, or one of Flux's sources.
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            description: Its name, in the same namespace.
                        required:
                          - kind
                          - name
                        description: The repository, in the set's namespace.
                      path:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: The file, from the root of the repository. It may be a template, such as "values/{{cluster.labels.env}}.yaml".
                      into:
                        description: "Put the file's content under this key of values, such as chartValues.cilium. Default: the top level."
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^[^.]+(\.[^.]+)*$
                      optional:
                        description: "Continue without these values if the file is missing. Default: false."
                        type: boolean
                    required:
                      - sourceRef
                      - path
                decryption:
                  type: object
                  properties:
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
                      description: A Secret with age identities, under keys that end in .agekey.
                  required:
                    - secretRef
                  description: Decrypts the SOPS files in Directory entries and valueFiles.
                layers:
                  description: Settings for groups of clusters. Every layer that matches applies, in order.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: The layer's name.
                      clusterSelector:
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
                        x-kubernetes-validations:
                          - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                            message: "an empty selector would match every cluster: name a label, or leave the selector out"
                        description: Selects from the set's clusters.
                      values:
                        type: object
                        description: Values, merged over the set's values, its valueFiles and the earlier layers.
                        x-kubernetes-preserve-unknown-fields: true
                      patches:
                        description: Patches, applied after the set's and those of the earlier layers.
                        maxItems: 50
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
                      entries:
                        description: Another version or path for entries of resources, by their names.
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            version:
                              description: An Addon's or a HelmChart's version or range.
                              type: string
                              maxLength: 128
                              pattern: ^[0-9vxX*~^<>=!][-+.0-9A-Za-z*~^<>=!|, ]*$
                            extraVersions:
                              description: "With an Addon's version. Default: those of the entry that are in that version's range."
                              maxItems: 20
                              type: array
                              items:
                                type: object
                                properties:
                                  version:
                                    type: string
                                    maxLength: 128
                                    pattern: ^[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                                    description: The maker's version, such as 1.38.0.
                                  kubernetes:
                                    description: The Kubernetes versions that it is for, such as 1.38.x. Required if the catalog's versions have such a range.
                                    type: string
                                    minLength: 1
                                    maxLength: 128
                                  chartVersion:
                                    description: The version of its chart, if that is numbered differently.
                                    type: string
                                    maxLength: 128
                                    pattern: ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][-+.0-9A-Za-z]+)?$
                                required:
                                  - version
                            path:
                              description: A Directory's folder.
                              type: string
                              maxLength: 1024
                        maxProperties: 100
                      mirrors:
                        description: Redirects of images and charts. They win over the earlier layers' and the controller's.
                        maxItems: 20
                        type: array
                        items:
                          type: object
                          properties:
                            from:
                              type: string
                              maxLength: 512
                              pattern: ^((https?|oci):\/\/)?[\w[][\w.:[\]-]*(\/[\w.~-]+)*\/?$
                              description: A host with an optional path, such as quay.io. With https://, it matches only charts.
                            to:
                              type: string
                              maxLength: 512
                              pattern: ^((https?|oci):\/\/)?[\w[][\w.:[\]-]*(\/[\w.~-]+)*\/?$
                              description: What replaces it, such as registry.example.com/quay.
                            secretRef:
                              description: The mirror's login for charts, with the keys of a chart's secretRef.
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
                              description: "Fetch charts from the mirror without TLS. Default: false."
                              type: boolean
                          required:
                            - from
                            - to
                    required:
                      - name
                      - clusterSelector
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.name == b.name))
                      message: each layer needs a name of its own
                valuesFrom:
                  description: ConfigMaps and Secrets whose keys are merged over the layers, in order.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - ConfigMap
                          - Secret
                        description: 'A Secret must have the resource-set type or the label outfitter.cluster.x-k8s.io/values: "true".'
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: Name of the object. It may be a template, such as "{{cluster.name}}-cloud".
                      as:
                        description: "Put the data under this key of values. Default: the top level."
                        type: string
                        minLength: 1
                        maxLength: 253
                      optional:
                        description: "Continue without these values if the object is missing. Default: false."
                        type: boolean
                      from:
                        description: "Whose namespace to read. With Set, the data is part of the set's revision. Default: Cluster."
                        type: string
                        enum:
                          - Cluster
                          - Set
                    required:
                      - kind
                      - name
                    x-kubernetes-validations:
                      - rule: "!has(self.from) || self.from != 'Set' || !self.name.contains('{{')"
                        message: "with from: Set the name is literal"
                patches:
                  description: JSON patches or strategic merge patches for the rendered objects.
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
                targetNamespace:
                  description: 'Namespace for namespaced objects that specify none. It is not created. Default: "default".'
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                prune:
                  description: "Delete objects that the set no longer renders. Reconcile only. Default: false."
                  type: boolean
                deletionPolicy:
                  description: "What happens to the objects when the set is deleted or a cluster stops matching. Default: Orphan."
                  type: string
                  enum:
                    - Orphan
                    - Delete
                deletionGuard:
                  type: object
                  properties:
                    maxClusters:
                      description: "How many clusters may lose the set within ten minutes through selector or label changes: a count, or a percentage of the clusters that have the set. One is always allowed. For a set with the role cni or cloud-provider, deleting the set or a binding counts too, and the default is 1."
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      pattern: ^(100|[1-9][0-9]?)%$
                    maxObjects:
                      description: "How many objects one prune may delete on one cluster: a count, or a percentage of the set's."
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: ^(100|[1-9]?[0-9])%$
                  minProperties: 1
                  description: Hold larger deletions until an AddonApproval approves them.
                driftPolicy:
                  description: "What to do when someone changes or deletes an object. Reconcile only. Default: Repair."
                  type: string
                  enum:
                    - Repair
                    - Report
                    - Ignore
                ignoreFields:
                  description: Fields that are set on creation, and keep their live value afterwards.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      target:
                        description: "Selects the objects that match every field given. Default: all objects."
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
                        minProperties: 1
                      paths:
                        minItems: 1
                        maxItems: 100
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^\/.+$
                        description: JSON pointers, such as /spec/replicas. A * stands for every item of a list or key of a map.
                    required:
                      - paths
                restartOnChange:
                  description: "Roll a workload when a ConfigMap or Secret of this set that it uses changes. Turning it on or off rolls it once. Reconcile only. Default: false."
                  type: boolean
                takeOverFrom:
                  description: Prefixes of field managers, such as kubectl, whose fields the set takes over. Reconcile only.
                  maxItems: 20
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 128
                dependsOn:
                  description: Sets that must be Ready on a cluster before this set is applied there.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: Name of a ClusterResourceSet.
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      namespace:
                        description: "Namespace of a fleet-wide set. Default: this set's."
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      provides:
                        description: "In place of a name: whichever set has this role on the cluster."
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    x-kubernetes-validations:
                      - rule: has(self.name) != has(self.provides)
                        message: a dependency must give either name or provides
                      - rule: has(self.name) || !has(self.__namespace__)
                        message: namespace goes with name
                provides:
                  description: Roles, such as cni, that only one set may have on a cluster. It also has its add-ons' roles.
                  maxItems: 20
                  type: array
                  items:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                lifecycle:
                  type: object
                  properties:
                    holdUpgrade:
                      description: "Hold a Kubernetes upgrade until the set is Ready, and its add-ons have versions for it. Default: false."
                      type: boolean
                    teardown:
                      type: object
                      properties:
                        deleteLoadBalancers:
                          description: Delete every LoadBalancer Service, Ingress and Gateway in the cluster, and wait until they are gone.
                          type: boolean
                        uninstall:
                          description: Delete the set's objects, whatever its deletionPolicy. Volumes stay.
                          type: boolean
                        keepWorkers:
                          description: Keep the worker Machines running meanwhile, and not only the control plane.
                          type: boolean
                        timeout:
                          description: "How long the deletion of the Cluster may be held. Default: 15m."
                          type: string
                          minLength: 2
                          maxLength: 32
                          pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
                      x-kubernetes-validations:
                        - rule: (has(self.deleteLoadBalancers) && self.deleteLoadBalancers) || (has(self.uninstall) && self.uninstall)
                          message: teardown needs deleteLoadBalancers or uninstall
                      description: What to clean up when a Cluster is deleted. Its control plane is kept until that is done.
                  description: Holds on a Cluster's upgrade and deletion. The chart needs the value lifecycle.enabled.
                healthChecks:
                  description: Health rules in CEL, as Flux's healthCheckExprs. They win over an add-on's and the built-in ones.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^([^/]+\/)?v[^/]+$
                        description: Such as cert-manager.io/v1. The check is for every version of that group.
                      kind:
                        description: "The kind to check. Default: every kind of the group."
                        type: string
                        minLength: 1
                        maxLength: 253
                      inProgress:
                        description: CEL that is true while the object is Progressing. It is tried first.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      failed:
                        description: CEL that is true when the object has failed. It is tried second.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      current:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: CEL that is true when the object is healthy. It is tried last.
                    required:
                      - apiVersion
                      - current
                healthTimeout:
                  description: "How long objects may be Progressing before they are Unhealthy, such as 90s or 1h30m. Default: 10m."
                  type: string
                  minLength: 2
                  maxLength: 32
                  pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
                rollout:
                  type: object
                  properties:
                    waves:
                      description: In order. Clusters in no wave form a final wave named rest.
                      maxItems: 20
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The wave's name.
                          clusterSelector:
                            description: "Selects from the clusters that are in no earlier wave. Default: all of them."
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
                            x-kubernetes-validations:
                              - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                                message: "an empty selector would match every cluster: name a label, or leave the selector out"
                          optional:
                            description: "The wave passes if it has no clusters. Default: false, so that a mistyped selector holds the rollout."
                            type: boolean
                          soak:
                            description: "How long each cluster must stay healthy at the new revision before the next wave. Default: 30s if a workload changed, otherwise 0s."
                            type: string
                            minLength: 2
                            maxLength: 32
                            pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
                          approval:
                            description: "With Manual, each revision waits for an AddonApproval before this wave. Default: Automatic."
                            type: string
                            enum:
                              - Automatic
                              - Manual
                          windows:
                            description: "A cluster starts an update only inside one of these. Default: at any time."
                            maxItems: 20
                            type: array
                            items:
                              type: object
                              properties:
                                schedule:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                                  description: When the window opens, in the five fields of cron, such as "0 2 * * SAT".
                                duration:
                                  type: string
                                  minLength: 2
                                  maxLength: 32
                                  pattern: ^([0-9]+h)?([0-9]+m)?([0-9]+s)?$
                                  description: How long it stays open, such as 4h.
                                timeZone:
                                  description: "The schedule's IANA time zone, such as Europe/Berlin. Default: UTC."
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                              required:
                                - schedule
                                - duration
                        required:
                          - name
                      x-kubernetes-validations:
                        - rule: self.all(a, self.exists_one(b, a.name == b.name))
                          message: each wave needs a name of its own
                        - rule: "self.all(w, has(w.clusterSelector) ? w.name != 'rest' : w.name == self[size(self) - 1].name)"
                          message: only the last wave may leave out clusterSelector, and only such a wave may be named rest
                    maxConcurrent:
                      description: "Clusters that may update at once: a count, or a percentage of the set's. Default: a whole wave."
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      pattern: ^(100|[1-9][0-9]?)%$
                    maxFailures:
                      description: "Clusters that may fail without stopping the rollout: a count, or a percentage of the set's. Default: 0."
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: ^(100|[1-9]?[0-9])%$
                    onFailure:
                      description: "When maxFailures is exceeded: stop, or return to the last good revision. Default: Halt."
                      type: string
                      enum:
                        - Halt
                        - Rollback
                  description: "Roll each change out in waves. Reconcile only. Default: all clusters are updated at once."
                overrides:
                  type: object
                  properties:
                    values:
                      description: "The values that a binding may set, with all below them, such as replicaCount or chartValues.app.resources. [] allows none. Default: all."
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        pattern: ^[^.]+(\.[^.]+)*$
                    patches:
                      description: "Whether a binding may have patches. Default: true."
                      type: boolean
                    revision:
                      description: "Whether a binding may pin a revision. Default: true."
                      type: boolean
                    suspend:
                      description: "Whether a binding may be suspended, or annotated as paused. Default: true."
                      type: boolean
                  description: "What an AddonBinding may change. One that oversteps gets no updates. Default: everything."
                suspend:
                  description: "Pause the set: write nothing to its clusters, and create no bindings. Default: false."
                  type: boolean
              required:
                - resources
              x-kubernetes-validations:
                - rule: has(self.strategy) || self.resources.all(r, r.kind in ['ConfigMap', 'Secret'])
                  message: "a set with an Addon, a HelmChart or a Directory must name its strategy: Reconcile upgrades it, ApplyOnce never does"
                - rule: "!has(self.prune) || !self.prune || (has(self.strategy) && self.strategy == 'Reconcile')"
                  message: "prune needs strategy: Reconcile, since ApplyOnce never prunes"
                - rule: "!has(self.restartOnChange) || !self.restartOnChange || (has(self.strategy) && self.strategy == 'Reconcile')"
                  message: "restartOnChange needs strategy: Reconcile, since ApplyOnce never updates"
                - rule: "!has(self.driftPolicy) || (has(self.strategy) && self.strategy == 'Reconcile')"
                  message: "driftPolicy needs strategy: Reconcile, since ApplyOnce never looks for drift"
                - rule: "!has(self.takeOverFrom) || (has(self.strategy) && self.strategy == 'Reconcile')"
                  message: "takeOverFrom needs strategy: Reconcile, since ApplyOnce leaves existing objects alone"
                - rule: "!has(self.rollout) || (has(self.strategy) && self.strategy == 'Reconcile')"
                  message: "rollout needs strategy: Reconcile, since ApplyOnce never updates"
              description: What to install, and on which clusters.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The metadata.generation that was last observed.
                revision:
                  description: "Digest of the inputs that all clusters share: the spec and its sources."
                  type: string
                clusters:
                  description: Counts of clusters.
                  type: object
                  properties:
                    matched:
                      type: integer
                      description: Clusters that the selector matches or a binding names.
                    updated:
                      type: integer
                      description: Clusters that have the current revision.
                    ready:
                      type: integer
                      description: Clusters that are reachable and healthy, and fully applied under the strategy.
                    failed:
                      type: integer
                      description: Clusters whose binding reports a failure.
                    drifted:
                      description: Clusters with drift that has not been repaired. Absent if none.
                      type: integer
                  required:
                    - matched
                    - updated
                    - ready
                    - failed
                directories:
                  description: The state of each Directory entry and each item of valueFiles.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The entry's name, or valueFiles and the path of an item of that list.
                      path:
                        description: The folder, if it is a layer's.
                        type: string
                      revision:
                        description: The commit, or Flux's revision, of the build in use.
                        type: string
                      rejected:
                        description: A newer one that cannot be used.
                        type: string
                    required:
                      - name
                bases:
                  description: The commits of the remote bases that name a branch or a tag. A lost build is made again from these.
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
                inheritedRoles:
                  description: The roles that the set's add-ons provide. Absent if it has no add-on, or they are not known.
                  type: array
                  items:
                    type: string
                refetchAfter:
                  type: integer
                  format: int64
                  description: Present while a stored copy of a source is older than what is in use. The set's sources are fetched again, unless they have been after this time.
                rollout:
                  type: object
                  properties:
                    phase:
                      type: string
                      enum:
                        - Progressing
                        - Soaking
                        - WaitingForApproval
                        - WaitingForWindow
                        - Held
                        - Paused
                        - Halted
                        - RolledBack
                        - Undone
                        - Complete
                      description: WaitingForApproval, Held, Paused, Halted, RolledBack and Undone wait for someone to act.
                    rollingBack:
                      description: "In the phase RolledBack: some clusters are not back and healthy yet."
                      type: boolean
                    revision:
                      type: string
                      description: The revision that is being rolled out.
                    lastGoodRevision:
                      description: The last revision to pass every wave. New clusters get it.
                      type: string
                    wave:
                      description: The current wave.
                      type: string
                    message:
                      type: string
                      description: What the rollout is doing, or what blocks it.
                    nextWindow:
                      type: string
                      format: date-time
                      description: When the window opens that the current wave waits for.
                    waves:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The wave's name.
                          clusters:
                            type: integer
                            description: Clusters in the wave, not counting pinned ones.
                          healthy:
                            type: integer
                            description: Clusters that are healthy at the revision.
                          failed:
                            type: integer
                            description: Clusters that have failed since they got the revision.
                          skipped:
                            type: integer
                            description: Clusters that were skipped, for example as paused or already unreachable.
                          unchanged:
                            description: Clusters to which the revision brings no change. Absent if none.
                            type: integer
                          approved:
                            description: Whether the revision is approved for this wave. Only for a Manual wave, during a rollout.
                            type: boolean
                          nextWindow:
                            type: string
                            format: date-time
                            description: When its next window opens. Only while it is closed and has clusters to update.
                        required:
                          - name
                          - clusters
                          - healthy
                          - failed
                          - skipped
                      description: Counts for each wave.
                    storedRevisions:
                      description: The revisions that can be compared, pinned or returned to.
                      type: array
                      items:
                        type: string
                  required:
                    - phase
                    - revision
                    - message
                    - waves
                  description: The progress of the rollout, if the set has one.
                approvals:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        description: The id to give in an AddonApproval. It changes when the action does.
                      action:
                        type: string
                        enum:
                          - Uninstall
                          - Prune
                          - Wave
                          - Takeover
                          - Reinstall
                        description: "What is held: a deletion, a wave of the rollout, or a first install."
                      message:
                        type: string
                        description: What would be deleted or updated, and why that is held.
                      wave:
                        description: The wave's name, if the action is Wave.
                        type: string
                      revision:
                        description: The revision that the wave would get.
                        type: string
                      from:
                        description: The revisions that the wave's clusters run.
                        type: array
                        items:
                          type: string
                      changes:
                        description: The versions and the inputs in which it differs from those.
                        type: array
                        items:
                          type: string
                    required:
                      - id
                      - action
                      - message
                  description: The actions that wait for an AddonApproval.
                deletions:
                  type: object
                  properties:
                    selectors:
                      description: The selectors from before any edit whose uninstalls are pending.
                      type: object
                      properties:
                        clusterSelector:
                          description: The set's field of this name.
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
                        namespaceSelector:
                          description: The set's field of this name.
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
                    edits:
                      description: The selectors that the set has had since then.
                      type: array
                      items:
                        type: object
                        properties:
                          clusterSelector:
                            description: The set's field of this name.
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
                          namespaceSelector:
                            description: The set's field of this name.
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
                    held:
                      description: Uninstalls that wait for an approval, as prefixes of their bindings' UIDs.
                      type: array
                      items:
                        type: string
                    heldSince:
                      type: string
                      format: date-time
                      description: When the first of the held uninstalls was held.
                    waiting:
                      description: Uninstalls that wait for their wave.
                      type: array
                      items:
                        type: string
                    allowed:
                      description: Uninstalls that may go ahead.
                      type: array
                      items:
                        type: string
                    wave:
                      description: The wave that was last allowed.
                      type: string
                    allowedAt:
                      type: string
                      format: date-time
                      description: When an uninstall in that wave was last allowed.
                    soakUntil:
                      type: string
                      format: date-time
                      description: When the next wave may start.
                    recent:
                      description: The uninstalls of the last ten minutes that needed no approval.
                      type: array
                      items:
                        type: object
                        properties:
                          time:
                            type: string
                            format: date-time
                            description: When they began.
                          clusters:
                            type: integer
                            description: How many clusters.
                        required:
                          - time
                          - clusters
                    prunes:
                      description: The digests of the held prunes that have been approved.
                      type: array
                      items:
                        type: string
                    installs:
                      description: The digests of the held installs that have been approved.
                      type: array
                      items:
                        type: string
                  description: Which deletions may go ahead. If this is lost, they wait until they are evaluated again.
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
                  description: Ready, ResourcesApplied and Paused. Also Protected with lifecycle holds, DirectoriesCurrent with a Directory or valueFiles, and ChartsCurrent while a version in use is withdrawn.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: A summary of all selected clusters. Each AddonBinding has the details for its cluster.
          required:
            - spec
          description: A ClusterResourceSet installs add-ons on the Cluster API clusters that it selects.
