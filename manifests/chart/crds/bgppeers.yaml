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
  name: bgppeers.fairlead.io
spec:
  group: fairlead.io
  names:
    categories:
    - fairlead
    kind: BGPPeer
    listKind: BGPPeerList
    plural: bgppeers
    singular: bgppeer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .spec.interface
      name: Interface
      type: string
    - jsonPath: .spec.defaultGateway
      name: Gateway
      type: string
    - jsonPath: .spec.asn
      name: ASN
      type: integer
    - jsonPath: .spec.gracefulRestart.time
      name: Restart
      type: string
    - jsonPath: .spec.bfd.interval
      name: BFD
      type: string
    - jsonPath: .spec.nodeSelector.matchLabels
      name: Nodes
      priority: 1
      type: string
    - jsonPath: .status.sessions
      name: Sessions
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
        description: A router that some nodes advertise their VIPs to.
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
            description: BGPPeerSpec says where the router is, and what it is sent.
            properties:
              address:
                description: The router's address. A link-local one has its link,
                  as in fe80::1%eth0.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: give the router's IP address, without a port or a prefix
                    length
                  rule: isIP(self.trim().split('%')[0])
              asn:
                description: The router's AS number. The node's own makes the session
                  iBGP.
                format: int64
                maximum: 4294967295
                minimum: 1
                type: integer
              bfd:
                description: Run BFD, which notices a failure after multiplier intervals.
                properties:
                  interval:
                    default: 300ms
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a time from 10ms to 60s
                      rule: self.matches('^[0-9.]+m?s$') && duration(self) >= duration('10ms')
                        && duration(self) <= duration('60s')
                  multiplier:
                    default: 3
                    maximum: 255
                    minimum: 1
                    type: integer
                type: object
              communities:
                description: Added to every route, as in 65000:7, 65000:1:2 or no-export.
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
              defaultGateway:
                description: Peer with each next hop of the node's default route in
                  this family.
                enum:
                - IPv4
                - IPv6
                type: string
              dynamicASN:
                description: 'In place of asn: take a router of any AS but the node''s
                  own (External), or of the node''s own (Internal).'
                enum:
                - External
                - Internal
                type: string
              families:
                description: The families to send. By default, those in which the
                  node has a next hop.
                items:
                  enum:
                  - IPv4
                  - IPv6
                  type: string
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              gracefulRestart:
                description: Have the router keep the routes while the agent restarts.
                properties:
                  time:
                    default: 90s
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give whole seconds from 1s to 4095s
                      rule: self.matches('^([0-9]+[hms])+$') && duration(self) >=
                        duration('1s') && duration(self) <= duration('4095s')
                type: object
              holdTime:
                default: 90s
                description: The silence after which the session ends.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give whole seconds from 3s to 65535s
                  rule: self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('3s')
                    && duration(self) <= duration('65535s')
              interface:
                description: A link to one router, for unnumbered BGP (RFC 8950).
                  The agent then needs NET_RAW.
                maxLength: 15
                minLength: 1
                type: string
              localASN:
                description: The nodes' AS number. It wins over --cluster-asn, and
                  a Node's fairlead.io/asn wins over it.
                format: int64
                maximum: 4294967295
                minimum: 1
                type: integer
              multihop:
                description: How many hops away an eBGP router may be.
                maximum: 255
                minimum: 1
                type: integer
              nodeSelector:
                description: The nodes that peer with the router. Without it, all
                  do.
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
              passwordSecret:
                description: The TCP MD5 password, in a Secret of Fairlead's namespace.
                properties:
                  key:
                    default: password
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              port:
                default: 179
                maximum: 65535
                minimum: 1
                type: integer
              prefixes:
                description: Send only the VIPs inside these CIDRs, and those of an
                  Advertisement that names this peer.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: give a CIDR such as 203.0.113.0/24
                    rule: isCIDR(self.trim())
                maxItems: 256
                minItems: 1
                type: array
              ttlSecurity:
                description: Send with a TTL of 255, and take only packets from a
                  neighbour, or from within multihop (RFC 5082).
                type: boolean
              vrf:
                description: The VRF device through which the router is reached.
                maxLength: 15
                minLength: 1
                type: string
              weighted:
                description: Give each Local VIP a link bandwidth in proportion to
                  the node's Ready endpoints.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: give exactly one of address, interface and defaultGateway
              rule: '(has(self.address) ? 1 : 0) + (has(self.interface) ? 1 : 0) +
                (has(self.defaultGateway) ? 1 : 0) == 1'
            - message: give exactly one of asn and dynamicASN
              rule: has(self.asn) != has(self.dynamicASN)
            - message: BFD works over one hop only; remove bfd or multihop, and set
                ttlSecurity if the router wants a TTL of 255
              rule: '!has(self.bfd) || !has(self.multihop) || self.multihop == 1'
          status:
            description: BGPPeerStatus says how the sessions stand. The allocator
              writes it, and no agent reads it.
            properties:
              conditions:
                description: Ready is True while every wanted session is up.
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
              established:
                description: How many sessions are up.
                type: integer
              sessions:
                description: Both numbers, as in 2/3.
                type: string
              wanted:
                description: How many should be, on the selected nodes whose agents
                  report.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
