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
  name: nodereports.fairlead.io
spec:
  group: fairlead.io
  names:
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .report.version
      name: Version
      type: string
    - jsonPath: .report.renewTime
      name: Reported
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          What one node's agent says of itself. It has the Node's name. The allocator and "kubectl fairlead" read it,
          and no agent does.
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
          report:
            description: Report is how the node stood when its agent last wrote.
            properties:
              drained:
                description: The node is drained, or shutting down.
                type: boolean
              healthPorts:
                description: How the Services' healthCheckNodePorts answer.
                properties:
                  closed:
                    description: Those that cannot be opened.
                    items:
                      type: integer
                    type: array
                  ipv4:
                    description: Those that say 200 over IPv4.
                    items:
                      type: integer
                    type: array
                  ipv6:
                    description: Those that say 200 over IPv6.
                    items:
                      type: integer
                    type: array
                type: object
              omittedVIPs:
                description: How many VIPs did not fit.
                type: integer
              outOfSync:
                description: Why the node is not in sync, if it is not.
                maxLength: 1024
                type: string
              problemCount:
                description: How many standing problems there are.
                type: integer
              problems:
                description: Some of the standing problems.
                items:
                  description: Problem is something to correct in an object. It is
                    also an Event.
                  properties:
                    kind:
                      description: The object's kind.
                      type: string
                    message:
                      description: What is wrong, and the remedy.
                      maxLength: 1024
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace.
                      type: string
                    reason:
                      description: The Event's reason.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                maxItems: 64
                type: array
              renewTime:
                description: When the agent wrote, by the node's clock. Readers go
                  by the API server's, in metadata.managedFields.
                format: date-time
                type: string
              sessions:
                description: The node's BGP sessions.
                items:
                  description: Session is a BGP session.
                  properties:
                    asn:
                      description: The router's AS number.
                      format: int64
                      type: integer
                    bfd:
                      description: The state of BFD, if it is on.
                      type: string
                    changeWaits:
                      description: An edit will end the session at the node's turn.
                      type: boolean
                    declined:
                      description: Those of them that the router has not negotiated.
                      items:
                        type: string
                      type: array
                    error:
                      description: Why the session is down.
                      maxLength: 1024
                      type: string
                    established:
                      description: When the session was established. It is absent
                        while the session is down.
                      format: date-time
                      type: string
                    generation:
                      description: The BGPPeer's generation that the agent has taken
                        up.
                      format: int64
                      type: integer
                    offered:
                      description: The families that the node would send.
                      items:
                        type: string
                      type: array
                    peer:
                      description: The BGPPeer's name. A router from the agent's flags
                        has none.
                      type: string
                    router:
                      description: The router's address.
                      type: string
                  required:
                  - router
                  type: object
                maxItems: 1024
                type: array
              speakerOnly:
                description: Another proxy forwards the node's packets.
                type: boolean
              validSeconds:
                description: How long the report counts. The agent writes again in
                  a third of that time.
                maximum: 3600
                minimum: 1
                type: integer
              version:
                description: The agent's version.
                type: string
              vips:
                description: The VIPs, grouped by what the node does with them.
                items:
                  description: VIPGroup is the VIPs that the node treats alike.
                  properties:
                    addresses:
                      description: 'One item for each block of 256 addresses: a list
                        of addresses and ranges, or the prefix and a bitmap in base64.'
                      items:
                        maxLength: 100
                        type: string
                      maxItems: 2048
                      type: array
                    code:
                      description: Why they are advertised or withheld, as in "fairlead
                        routes".
                      maxLength: 64
                      type: string
                    layer2:
                      description: The node answers ARP or NDP for them.
                      type: boolean
                    routers:
                      description: The routers that are sent them.
                      items:
                        type: string
                      type: array
                  required:
                  - addresses
                  - code
                  type: object
                maxItems: 2048
                type: array
              withholding:
                description: Why the node advertises no VIP at all, if its own state
                  is the cause.
                type: string
            required:
            - renewTime
            - validSeconds
            type: object
            x-kubernetes-map-type: atomic
        required:
        - report
        type: object
    served: true
    storage: true
    subresources: {}
