# Generated from internal/api by "make manifests". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
            description: |-
              Where the router is, and what it is sent. For an edit that ends the sessions, the nodes take turns, 5 seconds apart,
              so that the router keeps a route through the others.
            properties:
              address:
                description: |-
                  The router's IP address. A link-local one has its link, as in fe80::1%eth0. Give exactly one of address,
                  interface and defaultGateway. An edit ends the sessions.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: give the router's IP address, without a port or a prefix
                    length
                  rule: isIP(self.trim().split('%')[0])
                - message: give the router's own address, and not a multicast or unspecified
                    one
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !([self.trim().split('%')[0]].exists(host,
                    isIP(host) && host != '255.255.255.255' && !ip(host).isGlobalUnicast()
                    && !ip(host).isLinkLocalUnicast() && !ip(host).isLoopback()))
                - message: give a link-local IPv6 address, and no other, with its
                    link, as in fe80::1%eth0
                  optionalOldSelf: true
                  rule: 'oldSelf.hasValue() && oldSelf.value() == self || !([self.trim().split(''%'')[0]].exists(host,
                    isIP(host) && (ip(host).family() == 6 && ip(host).isLinkLocalUnicast()
                    ? !self.trim().matches(''(?s)%.'') : self.contains(''%''))))'
              asn:
                description: |-
                  The router's AS number. If it is the node's own, the session is iBGP. Give exactly one of asn and dynamicASN. An
                  edit ends the sessions.
                format: int64
                maximum: 4294967295
                minimum: 1
                type: integer
              bfd:
                description: |-
                  Run BFD, which notices a failure much sooner than the hold time does. Write {} to turn it on with the defaults.
                  Adding or changing it keeps the sessions. Removing it ends those on which it is up.
                properties:
                  interval:
                    default: 300ms
                    description: The time between BFD packets, from 10ms to 60s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a time from 10ms to 60s
                      rule: self.matches('^[0-9.]+m?s$') && duration(self) >= duration('10ms')
                        && duration(self) <= duration('60s')
                  multiplier:
                    default: 3
                    description: How many intervals of silence count as a failure.
                    maximum: 255
                    minimum: 1
                    type: integer
                type: object
              communities:
                description: |-
                  BGP communities for every route: standard as in 65000:7, large as in 65000:1:2, or no-export, no-advertise,
                  no-export-subconfed, no-peer, blackhole or graceful-shutdown. An edit keeps the sessions.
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
                x-kubernetes-validations:
                - message: give two numbers up to 65535, or three up to 4294967295
                  messageExpression: '"for \"%s\", give two numbers up to 65535, or
                    three up to 4294967295".format([self.map(item, [item.findAll(''[0-9]+'')].exists(parts,
                    parts.exists(part, double(part) > (parts.size() == 2 ? 65535.0
                    : 4294967295.0))), item)[0]])'
                  optionalOldSelf: true
                  rule: 'oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                    [item.findAll(''[0-9]+'')].exists(parts, parts.exists(part, double(part)
                    > (parts.size() == 2 ? 65535.0 : 4294967295.0))))'
              defaultGateway:
                description: |-
                  In place of address: peer with each next hop of the node's default route in this family. An edit ends the
                  sessions.
                enum:
                - IPv4
                - IPv6
                type: string
              dynamicASN:
                description: |-
                  In place of asn: accept a router of any AS but the node's own (External), or of the node's own (Internal). An
                  edit ends the sessions.
                enum:
                - External
                - Internal
                type: string
              families:
                description: |-
                  The address families to advertise. Without it, those in which the node has a next hop. An edit ends the
                  sessions.
                items:
                  enum:
                  - IPv4
                  - IPv6
                  type: string
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              gracefulRestart:
                description: |-
                  Have the router keep the routes while the agent restarts. Write {} to turn it on with the default time. An edit
                  ends the sessions.
                properties:
                  time:
                    default: 90s
                    description: |-
                      How long the router keeps the routes: whole seconds from 1s to 4095s. It must outlast the agent's start, so
                      raise it in a large cluster.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give whole seconds from 1s to 4095s
                      rule: self.matches('^([0-9]+[hms])+$') && duration(self) >=
                        duration('1s') && duration(self) <= duration('4095s')
                type: object
              holdTime:
                default: 90s
                description: |-
                  How long either side may be silent before the session ends: whole seconds from 3s to 65535s. An edit ends the
                  sessions.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give whole seconds from 3s to 65535s
                  rule: self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('3s')
                    && duration(self) <= duration('65535s')
              interface:
                description: |-
                  In place of address: the name of a link with one router on it, for unnumbered BGP (RFC 8950). The agent then
                  needs NET_RAW. An edit ends the sessions.
                maxLength: 15
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: give one link's name, as "ip link" shows it
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !(self.trim()
                    == '' || self.trim().matches('[/:[:space:]]'))
              localASN:
                description: |-
                  The nodes' AS number. Without it, they use the agents' --cluster-asn. A Node's annotation fairlead.io/asn wins
                  over both. An edit ends the sessions.
                format: int64
                maximum: 4294967295
                minimum: 1
                type: integer
              multihop:
                description: |-
                  How many hops away an eBGP router may be. Without it, the router must be a neighbour. BFD works over one hop
                  only. An edit ends the sessions.
                maximum: 255
                minimum: 1
                type: integer
              nodeSelector:
                description: |-
                  The nodes that peer with the router. Without it, all do. A node that it no longer selects ends its session at
                  once.
                properties:
                  matchExpressions:
                    description: Conditions on its labels, all of which must hold.
                    items:
                      description: LabelSelectorRequirement is a condition on one
                        label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: In and NotIn compare the label with values.
                            Exists and DoesNotExist take none.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The label's values, for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-validations:
                    - message: give values with In and NotIn, and none with Exists
                        and DoesNotExist
                      messageExpression: '"for \"%s\", give values with In and NotIn,
                        and none with Exists and DoesNotExist".format([self.map(item,
                        (item.operator in [''In'', ''NotIn'']) != (has(item.values)
                        && item.values.size() > 0), item.key)[0]])'
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                        (item.operator in ['In', 'NotIn']) != (has(item.values) &&
                        item.values.size() > 0))
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that an object must have, each with this value.
                    type: object
                    x-kubernetes-validations:
                    - message: give each label's key as in rack or example.com/rack
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                        !item.matches('^([a-z0-9.-]+/)?[^\\W_]([-.\\w]{0,61}[^\\W_])?$'))
                type: object
                x-kubernetes-map-type: atomic
              passwordSecret:
                description: |-
                  The Secret with the TCP MD5 password, of up to 80 bytes. A new password ends the sessions, also if you edit only
                  the Secret.
                properties:
                  key:
                    default: password
                    description: The key in the Secret whose value is the password.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The Secret's name. It must be in Fairlead's namespace.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              port:
                default: 179
                description: The router's TCP port. An edit ends the sessions.
                maximum: 65535
                minimum: 1
                type: integer
              prefixes:
                description: |-
                  Advertise only the VIPs inside these CIDRs, and those of an Advertisement that names this peer. Without it, all
                  VIPs. An edit keeps the sessions.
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
                description: |-
                  Send with a TTL of 255, and accept only packets from a neighbour, or from within multihop (GTSM, RFC 5082). It
                  works with BFD. An edit ends the sessions.
                type: boolean
              vrf:
                description: The name of the VRF device through which the router is
                  reached. An edit ends the sessions.
                maxLength: 15
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: give one link's name, as "ip link" shows it
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !(self.trim()
                    == '' || self.trim().matches('[/:[:space:]]'))
              weighted:
                description: |-
                  For weighted ECMP: give the route of a Service with externalTrafficPolicy Local a link bandwidth in proportion
                  to the node's Ready endpoints. An edit keeps the sessions.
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
                description: The sessions that are up, out of those wanted, as in
                  2/3.
                type: string
              wanted:
                description: How many sessions should be up, on the selected nodes
                  whose agents report.
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
