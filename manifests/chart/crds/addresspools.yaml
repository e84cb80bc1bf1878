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
            description: The addresses, and who may have them. No edit takes an address
              from a Service that has it.
            properties:
              addresses:
                description: |-
                  The addresses to give out, IPv4 or IPv6: CIDRs as in 203.0.113.0/24, ranges as in 203.0.113.10-203.0.113.99, or
                  single addresses. A CIDR means its whole network, with the first and the last address.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: give one range of routable unicast addresses, as a CIDR
                    such as 203.0.113.0/24, or as first-last with both in full
                  messageExpression: '"for \"%s\", give one range of routable unicast
                    addresses, as a CIDR such as 203.0.113.0/24, or as first-last
                    with both in full".format([self.map(item, !item.matches(''(?i)(^|[^0-9a-f])0[0-9a-f]|ffff:|[^
                    -~]'') && ![item.replace('' '', '''')].all(text, isCIDR(text)
                    ? cidr(text).masked().ip().isGlobalUnicast() : [text.find(''^[^-]*''),
                    text.find(''[^-]*$'')].all(end, isIP(end) && ip(end).isGlobalUnicast())
                    && !text.matches(''-.*-'')), item)[0]])'
                  optionalOldSelf: true
                  rule: 'oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                    !item.matches(''(?i)(^|[^0-9a-f])0[0-9a-f]|ffff:|[^ -~]'') &&
                    ![item.replace('' '', '''')].all(text, isCIDR(text) ? cidr(text).masked().ip().isGlobalUnicast()
                    : [text.find(''^[^-]*''), text.find(''[^-]*$'')].all(end, isIP(end)
                    && ip(end).isGlobalUnicast()) && !text.matches(''-.*-'')))'
                - message: give one range for IPv4 and another for IPv6
                  messageExpression: '"for \"%s\", give one range for IPv4 and another
                    for IPv6".format([self.map(item, [item.replace('' '', '''').split(''-'',
                    2)].exists(ends, ends.size() == 2 && isIP(ends[0]) && isIP(ends[1])
                    && ip(ends[0]).family() != ip(ends[1]).family()), item)[0]])'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                    [item.replace(' ', '').split('-', 2)].exists(ends, ends.size()
                    == 2 && isIP(ends[0]) && isIP(ends[1]) && ip(ends[0]).family()
                    != ip(ends[1]).family()))
                - message: put the lower address of a range first
                  messageExpression: '"for \"%s\", put the lower address of a range
                    first".format([self.map(item, item.matches(''^ *([0-9]{1,3}[.]){3}[0-9]{1,3}
                    *- *([0-9]{1,3}[.]){3}[0-9]{1,3} *$'') && [item.findAll(''[0-9]+'')].exists(n,
                    ((int(n[0]) * 256 + int(n[1])) * 256 + int(n[2])) * 256 + int(n[3])
                    > ((int(n[4]) * 256 + int(n[5])) * 256 + int(n[6])) * 256 + int(n[7])),
                    item)[0]])'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                    item.matches('^ *([0-9]{1,3}[.]){3}[0-9]{1,3} *- *([0-9]{1,3}[.]){3}[0-9]{1,3}
                    *$') && [item.findAll('[0-9]+')].exists(n, ((int(n[0]) * 256 +
                    int(n[1])) * 256 + int(n[2])) * 256 + int(n[3]) > ((int(n[4])
                    * 256 + int(n[5])) * 256 + int(n[6])) * 256 + int(n[7])))
                - message: put the lower address of a range first
                  messageExpression: '"for \"%s\", put the lower address of a range
                    first".format([self.map(item, item.matches(''(?i)^( *[0-9a-f:]+:[1-9a-f][0-9a-f]*
                    *(-|$)){2}$'') && [item.replace('' '', '''').lowerAscii()].exists(text,
                    [text.find(''^[^-]*'')].exists(first, [text.find(''[^-]*$'')].exists(last,
                    first.find(''^.*:'') == last.find(''^.*:'') && (first.size() >
                    last.size() || first.size() == last.size() && first > last)))),
                    item)[0]])'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && oldSelf.value() == self || !self.exists(item,
                    item.matches('(?i)^( *[0-9a-f:]+:[1-9a-f][0-9a-f]* *(-|$)){2}$')
                    && [item.replace(' ', '').lowerAscii()].exists(text, [text.find('^[^-]*')].exists(first,
                    [text.find('[^-]*$')].exists(last, first.find('^.*:') == last.find('^.*:')
                    && (first.size() > last.size() || first.size() == last.size()
                    && first > last)))))
              autoAssign:
                default: true
                description: |-
                  If false, a Service gets an address only if it names the pool, in the annotation fairlead.io/address-pool, or
                  one of its addresses.
                type: boolean
              avoidBuggyIPs:
                description: Leave out the IPv4 addresses that end in .0 or .255,
                  which some devices take for network or broadcast addresses.
                type: boolean
              namespaceSelector:
                description: The namespaces whose Services may use the pool, by label.
                  Without it, all may.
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
                  or:
                    description: More selectors. What any of them matches is selected
                      too. None of them, nor the first, may be empty.
                    items:
                      description: LabelSelector is [metav1.LabelSelector], but its
                        schema refuses an unknown operator.
                      properties:
                        matchExpressions:
                          description: Conditions on its labels, all of which must
                            hold.
                          items:
                            description: LabelSelectorRequirement is a condition on
                              one label.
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
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that an object must have, each with
                            this value.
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
                description: The Services that may use the pool, by label. Without
                  it, all may. A Service must match both selectors.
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
                  or:
                    description: More selectors. What any of them matches is selected
                      too. None of them, nor the first, may be empty.
                    items:
                      description: LabelSelector is [metav1.LabelSelector], but its
                        schema refuses an unknown operator.
                      properties:
                        matchExpressions:
                          description: Conditions on its labels, all of which must
                            hold.
                          items:
                            description: LabelSelectorRequirement is a condition on
                              one label.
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
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that an object must have, each with
                            this value.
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
