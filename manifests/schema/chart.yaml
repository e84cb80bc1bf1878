# The schema of the values that set no flag. The program adds those that do, and the specs of the custom resources.
# An object that lists properties takes no others.
$schema: http://json-schema.org/draft-07/schema#
type: object
required: [image, bgp, kubeProxyConfig, agent, allocator, monitoring, crds]
properties:
  global: {type: object, description: Helm gives it to every subchart. It is not read.}
  enabled: {type: boolean, description: For a parent chart's condition. It is not read.}
  requireAPIServer: {type: boolean}
  takeover: {type: boolean}
  image:
    type: object
    required: [repository, pullPolicy]
    properties:
      repository:
        type: string
        description: Without a tag or a digest.
        pattern: "^([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9._/-]+$"
      tag: {type: string, pattern: "^([A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?$"}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [IfNotPresent, Always, Never]}
      pullSecrets: &strings {type: array, items: {type: string}}
  bgp:
    type: object
    properties:
      peers: &named
        type: object
        propertyNames: &name
          type: string
          maxLength: 253
          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
  pools: *named
  advertisements: *named
  layer2:
    type: object
    properties:
      enabled: {type: boolean}
  handBack:
    type: object
    properties:
      keySecret: {type: string, pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"}
  kubeProxyConfig:
    type: object
    required: [configMap]
    properties:
      text: {type: string}
      key: {type: string, pattern: "^[A-Za-z0-9_.-]*$"}
      configMap: *name
  agent:
    type: object
    required: [modulesPath, maxUnavailable, minReadySeconds]
    properties:
      unnumberedBGP: {type: boolean}
      modulesPath: {type: string, pattern: "^/"}
      maxSurge: {type: [integer, string], minimum: 1, pattern: "^([1-9][0-9]?|100)%$"}
      maxUnavailable: {type: [integer, string], minimum: 0, pattern: "^([1-9][0-9]?|100)%$"}
      minReadySeconds: {type: integer, minimum: 0}
      nodeSelector: &labels {type: object, additionalProperties: {type: string}}
      affinity: {type: object}
      tolerations: &objects {type: array, items: {type: object}}
      priorityClassName: {type: string}
      resources: &resources
        type: object
        properties:
          requests: &quantities {type: object, additionalProperties: {type: [string, number]}}
          limits: *quantities
      initResources: *resources
      podLabels: *labels
      podAnnotations: *labels
      extraArgs: *strings
  allocator:
    type: object
    required: [replicas]
    properties:
      enabled: {type: boolean}
      replicas: {type: integer, minimum: 0}
      nodeSelector: *labels
      affinity: {type: object}
      tolerations: *objects
      priorityClassName: {type: string}
      resources: *resources
      podLabels: *labels
      podAnnotations: *labels
      extraArgs: *strings
  monitoring:
    type: object
    required: [podMonitor, rules, dashboard]
    properties:
      enabled: {type: boolean}
      labels: *labels
      podMonitor: &option
        type: object
        properties:
          enabled: {type: [boolean, "null"], description: Null follows monitoring.enabled.}
          labels: *labels
      rules: *option
      dashboard: *option
  crds:
    type: object
    properties:
      upgrade: {type: boolean}
