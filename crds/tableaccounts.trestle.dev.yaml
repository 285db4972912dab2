# Generated from operator/src/crd by
#   TRESTLE_UPDATE_CRDS=1 cargo test -p trestle-operator --test manifests
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: tableaccounts.trestle.dev
spec:
  group: trestle.dev
  names:
    categories:
    - trestle
    kind: TableAccount
    plural: tableaccounts
    singular: tableaccount
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Status
      type: string
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.primary
      name: Primary
      type: string
    - jsonPath: .spec.persistence
      name: Persistence
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A replicated storage account that speaks the Azure Table REST API.
        properties:
          spec:
            default: {}
            description: The replicas of an account, and how applications reach them.
            properties:
              accountName:
                default: trestle
                description: The account name that clients sign with. Cannot be changed.
                maxLength: 24
                pattern: ^[a-z0-9]{3,24}$
                type: string
                x-kubernetes-validations:
                - message: accountName cannot be changed
                  rule: self == oldSelf
              connectionSecret:
                default: {}
                description: Additions to the Secret `NAME-connection`.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add, such as those of a tool that copies Secrets between namespaces.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
              deletionPolicy:
                default: Retain
                description: Whether the volumes, keys and CA are kept when this resource is deleted, or deleted with it.
                enum:
                - Retain
                - Delete
                type: string
              hibernated:
                default: false
                description: While true, there are no pods, and the volumes are kept. Only when persisted.
                type: boolean
              image:
                description: |-
                  The replicas' image. By default they keep the one that they have, and a new account gets
                  the operator's own.
                minLength: 1
                nullable: true
                type: string
              keys:
                default:
                  active: key1
                  retirements: 0
                description: The two account keys, and their rotation.
                properties:
                  active:
                    default: key1
                    description: The key that the connection Secret carries. Both are valid.
                    enum:
                    - key1
                    - key2
                    type: string
                  retirements:
                    default: 0
                    description: |-
                      Raise it to retire the key that is not active, which a new one then replaces. It has no
                      effect on the keys of `secretName`.
                    format: int32
                    minimum: 0.0
                    type: integer
                  secretName:
                    description: A Secret of yours with `key1` and `key2` in base64, to use in place of generated keys.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: retirements can be raised only after applications have moved to the active key
                  rule: self.active == oldSelf.active || self.retirements <= oldSelf.retirements
              networkPolicy:
                default:
                  enabled: false
                description: Who may connect to the replicas.
                properties:
                  clients:
                    description: Who may use the storage, as in a policy's `from`. By default, the pods of this namespace.
                    items:
                      description: NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: ipBlock defines policy on a particular IPBlock. If this field is set then neither of the other fields can be.
                          properties:
                            cidr:
                              description: cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                              type: string
                            except:
                              description: except is a slice of CIDRs that should not be included within an IPBlock Valid examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    type: array
                  enabled:
                    default: false
                    description: Whether to make a policy that closes the storage and peer ports to everyone else.
                    type: boolean
                type: object
              paused:
                default: false
                description: While true, the operator follows only `deletionPolicy`, and the replicas go on as they are.
                type: boolean
              persistence:
                default: Persisted
                description: |-
                  Persisted keeps the data on a volume for each replica. Volatile keeps it in memory only,
                  and loses it if a majority of the replicas restart together. Cannot be changed.
                enum:
                - Persisted
                - Volatile
                type: string
                x-kubernetes-validations:
                - message: persistence cannot be changed
                  rule: self == oldSelf
              pod:
                description: Where the pods run, and their labels and annotations. A change replaces them one at a time.
                nullable: true
                properties:
                  affinity:
                    description: As in a pod. Without a `podAntiAffinity`, replicas prefer different nodes and zones.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  imagePullSecrets:
                    description: As in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod.
                    type: object
                  priorityClassName:
                    description: As in a pod.
                    nullable: true
                    type: string
                  tolerations:
                    description: As in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  topologySpreadConstraints:
                    description: As in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              replicas:
                default: 3
                description: How many copies of the data to keep. A majority of them must be up.
                format: int32
                maximum: 15.0
                type: integer
                x-kubernetes-validations:
                - message: at least 3 replicas are needed to survive losing one
                  rule: self >= 3
              resources:
                default: {}
                description: The CPU and memory of each replica.
                properties:
                  limits:
                    additionalProperties:
                      pattern: ^([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      As in a container. A replica sizes its caches by the memory limit, which defaults to the
                      memory request, or else to 512Mi.
                    type: object
                  requests:
                    additionalProperties:
                      pattern: ^([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: As in a container. CPU defaults to its limit, or else to 100m; memory to its limit.
                    type: object
                type: object
              service:
                default:
                  type: ClusterIP
                description: The Service that has this resource's name.
                properties:
                  type:
                    default: ClusterIP
                    description: The Service's type. To reach storage from outside the cluster, also set `tls.extraNames`.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              storage:
                default:
                  size: 10Gi
                description: The volume of each replica, when persisted.
                properties:
                  size:
                    default: 10Gi
                    description: The size of each volume. Can only be raised.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: size must be a quantity such as 10Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                    - message: volumes cannot shrink
                      rule: '!isQuantity(self) || !quantity(self).isLessThan(quantity(oldSelf))'
                  storageClassName:
                    description: The class of each volume; by default the cluster's default class. Cannot be changed.
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: storage.storageClassName cannot be changed
                  rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)'
              tables:
                description: Tables to create and to keep as they are given here. Taking one out leaves it as it is.
                items:
                  properties:
                    name:
                      description: It is created if it is not there.
                      maxLength: 63
                      pattern: ^[A-Za-z][A-Za-z0-9]{2,62}$
                      type: string
                      x-kubernetes-validations:
                      - message: the name Tables is reserved
                        rule: self.lowerAscii() != 'tables'
                    timeToLive:
                      description: How long an entity lives after each later write, such as PT1H. By default, for good.
                      maxLength: 64
                      nullable: true
                      pattern: ^P([0-9]{1,3}Y)?([0-9]{1,4}M)?([0-9]{1,4}W)?([0-9]{1,5}D)?(T([0-9]{1,6}H)?([0-9]{1,7}M)?([0-9]{1,9}S)?)?$
                      type: string
                      x-kubernetes-validations:
                      - message: must be an ISO 8601 duration above zero, such as PT1H or P30D
                        rule: self.matches('[1-9]') && !self.endsWith('T')
                    versioning:
                      default:
                        enabled: false
                      description: Whether every past state is kept. Off unless it is given.
                      properties:
                        enabled:
                          description: Switching it off keeps the history so far.
                          type: boolean
                        retention:
                          description: How long a version is kept once it is superseded, such as P30D. By default, for good.
                          maxLength: 64
                          nullable: true
                          pattern: ^P([0-9]{1,3}Y)?([0-9]{1,4}M)?([0-9]{1,4}W)?([0-9]{1,5}D)?(T([0-9]{1,6}H)?([0-9]{1,7}M)?([0-9]{1,9}S)?)?$
                          type: string
                          x-kubernetes-validations:
                          - message: must be an ISO 8601 duration above zero, such as PT1H or P30D
                            rule: self.matches('[1-9]') && !self.endsWith('T')
                      required:
                      - enabled
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-validations:
                - message: a table can be listed once, and names that differ only in case are one table
                  rule: self.all(a, self.exists_one(b, a.name.lowerAscii() == b.name.lowerAscii()))
              tls:
                default:
                  enabled: true
                description: TLS between applications and replicas. Between replicas it is always on.
                properties:
                  enabled:
                    default: true
                    description: If false, applications connect over plain HTTP. Cannot be changed.
                    type: boolean
                    x-kubernetes-validations:
                    - message: tls.enabled cannot be changed
                      rule: self == oldSelf
                  extraNames:
                    description: DNS names and IP addresses for the certificate, besides those of the Services.
                    items:
                      maxLength: 253
                      pattern: ^(\*\.)?[-.:0-9A-Za-z]+$
                      type: string
                    maxItems: 64
                    type: array
                  secretName:
                    description: |-
                      A Secret of yours with `tls.crt`, `tls.key` and perhaps `ca.crt`, to serve in place of the
                      operator's certificate.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - message: 'volatile replicas cannot hibernate: they would lose their data'
              rule: '!has(self.hibernated) || !self.hibernated || self.persistence == ''Persisted'''
            - message: tls.secretName needs tls.enabled
              rule: '!has(self.tls) || self.tls.enabled || !has(self.tls.secretName)'
          status:
            description: What the operator last saw.
            nullable: true
            properties:
              binding:
                description: The connection Secret, as servicebinding.io looks for it.
                nullable: true
                properties:
                  name:
                    description: The name of the Secret.
                    type: string
                required:
                - name
                type: object
              conditions:
                description: '`Ready`, `Available`, `DataLost`, `UpToDate`, `Spread` and `Drainable`.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dataLossEpoch:
                description: 1 at first, and one more each time that the replicas go on after losing their majority.
                format: int64
                nullable: true
                type: integer
              image:
                description: The image that new pods get for their replica.
                nullable: true
                type: string
              members:
                description: The replicas, by ordinal.
                items:
                  properties:
                    applicationReady:
                      description: For a `ReliableService`, whether the whole pod is ready.
                      nullable: true
                      type: boolean
                    lag:
                      description: |-
                        How many log entries it is behind the primary: 0 for under 1000, and from there rounded
                        down to a power of ten.
                      format: int64
                      nullable: true
                      type: integer
                    pod:
                      description: The name of its pod.
                      type: string
                    ready:
                      description: Whether it votes, has caught up and takes requests.
                      type: boolean
                    role:
                      description: '`primary`, `secondary`, `candidate`, `learner`, `blank`, or `unknown` if it gave no answer.'
                      type: string
                  required:
                  - pod
                  - ready
                  - role
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              primary:
                description: The pod of the primary, while a majority follows one.
                nullable: true
                type: string
              readyReplicas:
                description: How many replicas vote, have caught up and take requests.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: How many pods there are meant to be at this stage of any scaling.
                format: int32
                nullable: true
                type: integer
              selector:
                description: The label selector of the pods.
                nullable: true
                type: string
              tenure:
                description: The latest primary's time in office, which paces the moves of its role.
                nullable: true
                properties:
                  epoch:
                    description: The epoch that fences its work.
                    format: int64
                    type: integer
                  moves:
                    description: How often the role has lately been moved from an application that was not ready.
                    format: int32
                    type: integer
                  since:
                    description: When the operator first saw it in office, or last asked it to hand over.
                    format: date-time
                    type: string
                required:
                - epoch
                - moves
                - since
                type: object
            type: object
        title: TableAccount
        type: object
        x-kubernetes-validations:
        - message: the name must be a DNS label of at most 40 characters that starts with a letter
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
        - message: the name must not end in -secondary, which marks a read-only host
          rule: '!self.metadata.name.endsWith(''-secondary'')'
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
