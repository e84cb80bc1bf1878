# Generated from internal/api by "make manifests". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
            description: |-
              Which VIPs, and how they are announced. A VIP must match every selector that is given. With none, all load balancer
              IPs and external IPs are selected. No edit ends a BGP session.
            properties:
              bgp:
                description: Advertise the VIPs to routers. Give exactly one of bgp
                  and layer2; {} will do.
                properties:
                  aggregate:
                    description: |-
                      Advertise the prefix that holds a VIP, in place of its /32 or /128. A family with no length here keeps its host
                      routes.
                    properties:
                      ipv4:
                        description: The prefix length for IPv4, such as 24.
                        maximum: 32
                        minimum: 1
                        type: integer
                      ipv6:
                        description: The prefix length for IPv6, such as 64.
                        maximum: 128
                        minimum: 1
                        type: integer
                    type: object
                  communities:
                    description: 'BGP communities for the routes, written as for a
                      BGPPeer: 65000:7, 65000:1:2 or a name such as no-export.'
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
                      messageExpression: '"for \"%s\", give two numbers up to 65535,
                        or three up to 4294967295".format([self.map(item, [item.findAll(''[0-9]+'')].exists(parts,
                        parts.exists(part, double(part) > (parts.size() == 2 ? 65535.0
                        : 4294967295.0))), item)[0]])'
                      optionalOldSelf: true
                      rule: 'oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                        [item.findAll(''[0-9]+'')].exists(parts, parts.exists(part,
                        double(part) > (parts.size() == 2 ? 65535.0 : 4294967295.0))))'
                  localPreference:
                    description: The routes' local preference. Only iBGP peers are
                      sent it.
                    format: int64
                    maximum: 4294967295
                    minimum: 0
                    type: integer
                  peers:
                    description: |-
                      The names of the BGPPeers that get the routes. Without it, every peer whose prefixes allow them does, those from
                      the agents' flags too.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-map-type: atomic
              layer2:
                description: 'In place of bgp: answer ARP and NDP for the VIPs. The
                  agents then need NET_RAW.'
                properties:
                  interfaces:
                    description: The names of the links to answer on, such as eth1.
                      Without it, the links whose subnet holds the VIP.
                    items:
                      maxLength: 15
                      minLength: 1
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                    x-kubernetes-validations:
                    - message: give one link's name, as "ip link" shows it
                      messageExpression: '"for \"%s\", give one link''s name, as \"ip
                        link\" shows it".format([self.map(item, item.trim() == ''''
                        || item.trim().matches(''[/:[:space:]]''), item)[0]])'
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                        item.trim() == '' || item.trim().matches('[/:[:space:]]'))
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: Select the VIPs of the Services in the namespaces that
                  have these labels.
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
              nodeSelector:
                description: |-
                  The nodes that announce the VIPs in this way. Without it, all do. On the other nodes the VIPs still count as
                  selected, so they get no route by default.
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
              poolSelector:
                description: Select the VIPs in the AddressPools that have these labels.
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
              pools:
                description: Select the VIPs in these AddressPools, by name.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              serviceSelector:
                description: Select the VIPs of the Services that have these labels.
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
