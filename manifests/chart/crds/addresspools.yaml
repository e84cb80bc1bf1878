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
            description: AddressPoolStatus says how full a pool is. The allocator
              never reads it.
            properties:
              ipv4:
                description: AddressCount counts a pool's addresses of one family.
                properties:
                  free:
                    description: In decimal. An IPv6 pool can have more than an integer
                      holds.
                    type: string
                  used:
                    type: integer
                type: object
              ipv6:
                description: AddressCount counts a pool's addresses of one family.
                properties:
                  free:
                    description: In decimal. An IPv6 pool can have more than an integer
                      holds.
                    type: string
                  used:
                    type: integer
                type: object
              problem:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
