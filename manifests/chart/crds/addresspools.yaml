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
  name: addresspools.fairlead.io
spec:
  group: fairlead.io
  names:
    categories:
    - fairlead
    kind: AddressPool
    listKind: AddressPoolList
    plural: addresspools
    singular: addresspool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.addresses
      name: Addresses
      type: string
    - jsonPath: .status.ipv4.used
      name: IPv4-Used
      type: integer
    - jsonPath: .status.ipv4.free
      name: IPv4-Free
      type: string
    - jsonPath: .status.ipv6.used
      name: IPv6-Used
      type: integer
    - jsonPath: .status.ipv6.free
      name: IPv6-Free
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.problem
      name: Problem
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Addresses for LoadBalancer Services.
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
            description: AddressPoolSpec lists the addresses, and says who may have
              them.
            properties:
              addresses:
                description: CIDRs, ranges written first-last, and single addresses,
                  of either family.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
              autoAssign:
                default: true
                description: If false, only a Service that names the pool or one of
                  its addresses gets one.
                type: boolean
              avoidBuggyIPs:
                description: Leave out the IPv4 addresses that end in .0 or .255.
                type: boolean
              namespaceSelector:
                description: The namespaces whose Services may use the pool. Without
                  it, all may.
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
                  or:
                    description: More selectors. What any of them matches is selected
                      too.
                    items:
                      description: LabelSelector is [metav1.LabelSelector], but its
                        schema refuses an unknown operator.
                      properties:
                        matchExpressions:
                          items:
                            description: LabelSelectorRequirement is a condition on
                              one label.
                            properties:
                              key:
                                type: string
                              operator:
                                description: A label selector operator is the set
                                  of operators that can be used in a selector requirement.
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
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: put the first selector beside or; without one, everything
                    is selected
                  rule: '!has(self.or) || has(self.matchLabels) || has(self.matchExpressions)'
              priority:
                description: |-
                  Of the pools that a Service may use, the one with the lowest number is tried first.
                  Pools without a priority come last, and of equals the oldest is first.
                format: int64
                minimum: 1
                type: integer
              serviceSelector:
                description: The Services that may use the pool. Without it, all may.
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
                  or:
                    description: More selectors. What any of them matches is selected
                      too.
                    items:
                      description: LabelSelector is [metav1.LabelSelector], but its
                        schema refuses an unknown operator.
                      properties:
                        matchExpressions:
                          items:
                            description: LabelSelectorRequirement is a condition on
                              one label.
                            properties:
                              key:
                                type: string
                              operator:
                                description: A label selector operator is the set
                                  of operators that can be used in a selector requirement.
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
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: put the first selector beside or; without one, everything
                    is selected
                  rule: '!has(self.or) || has(self.matchLabels) || has(self.matchExpressions)'
            required:
            - addresses
            type: object
          status:
            description: AddressPoolStatus says how full a pool is. No decision rests
              on it.
            properties:
              conditions:
                description: Ready is True while nothing is wrong with the spec, even
                  if no address is free.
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
              ipv4:
                description: Its IPv4 addresses, if it has any.
                properties:
                  free:
                    description: How many are left, in decimal. An IPv6 pool can have
                      more than an integer holds.
                    type: string
                  used:
                    description: How many Services have.
                    type: integer
                type: object
              ipv6:
                description: Its IPv6 addresses, if it has any.
                properties:
                  free:
                    description: How many are left, in decimal. An IPv6 pool can have
                      more than an integer holds.
                    type: string
                  used:
                    description: How many Services have.
                    type: integer
                type: object
              problem:
                description: The first thing that is wrong with the spec.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
