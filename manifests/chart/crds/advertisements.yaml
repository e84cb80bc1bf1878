# Generated from internal/api by "make manifests". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/managed-by: Helm
  annotations:
    helm.sh/resource-policy: keep
    meta.helm.sh/release-name: fairlead
    meta.helm.sh/release-namespace: fairlead-system
    controller-gen.kubebuilder.io/version: v0.23.0
  name: advertisements.fairlead.io
spec:
  group: fairlead.io
  names:
    categories:
    - fairlead
    kind: Advertisement
    listKind: AdvertisementList
    plural: advertisements
    singular: advertisement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pools
      name: Pools
      type: string
    - jsonPath: .spec.bgp.peers
      name: Peers
      type: string
    - jsonPath: .spec.layer2.interfaces
      name: Interfaces
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'How some VIPs are announced: to which BGP peers and with what,
          or by ARP and NDP.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AdvertisementSpec selects VIPs, and says how they are announced.
              A VIP must match every selector that is given.
            properties:
              bgp:
                description: Advertise the VIPs to routers.
                properties:
                  aggregate:
                    description: Advertise the prefix of this length that holds a
                      VIP, in place of its host route.
                    properties:
                      ipv4:
                        maximum: 32
                        minimum: 1
                        type: integer
                      ipv6:
                        maximum: 128
                        minimum: 1
                        type: integer
                    type: object
                  communities:
                    description: Added to the routes, as in 65000:7, 65000:1:2 or
                      no-export.
                    items:
                      maxLength: 48
                      type: string
                      x-kubernetes-validations:
                      - message: give two numbers as in 65000:7, three as in 65000:1:2,
                          or a name such as no-export
                        rule: self.matches('^(?i) *((large:)?[0-9]+(:[0-9]+){1,2}|no[-_](export([-_]subconfed)?|advertise|peer)|blackhole|graceful[-_]shutdown)
                          *$')
                    maxItems: 64
                    type: array
                  localPreference:
                    description: For iBGP peers.
                    format: int64
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  peers:
                    description: The names of BGPPeers. Without it, every peer gets
                      the routes.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-map-type: atomic
              layer2:
                description: Answer ARP and NDP for the VIPs. The agents then need
                  NET_RAW.
                properties:
                  interfaces:
                    description: The links' names. Without it, the links whose subnet
                      holds the VIP.
                    items:
                      maxLength: 15
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: The namespaces whose Services' VIPs it selects.
                properties:
                  matchExpressions:
                    items:
                      description: LabelSelectorRequirement is a condition on one
                        label.
                      properties:
                        key:
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              nodeSelector:
                description: The nodes that announce the VIPs in this way. Without
                  it, all do.
                properties:
                  matchExpressions:
                    items:
                      description: LabelSelectorRequirement is a condition on one
                        label.
                      properties:
                        key:
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              poolSelector:
                description: The AddressPools whose addresses it selects, by label.
                properties:
                  matchExpressions:
                    items:
                      description: LabelSelectorRequirement is a condition on one
                        label.
                      properties:
                        key:
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              pools:
                description: The AddressPools whose addresses it selects, by name.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              serviceSelector:
                description: The Services whose VIPs it selects.
                properties:
                  matchExpressions:
                    items:
                      description: LabelSelectorRequirement is a condition on one
                        label.
                      properties:
                        key:
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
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
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
            x-kubernetes-validations:
            - message: give exactly one of bgp and layer2; {} will do
              rule: has(self.bgp) != has(self.layer2)
          status:
            description: AdvertisementStatus says what is wrong with an Advertisement.
              No agent reads it.
            properties:
              conditions:
                description: 'Ready sums up the others: Accepted, Resolved, Conflicted
                  and Aggregated.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
