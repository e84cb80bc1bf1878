## A line that starts with one # is a setting that is not set. Its flag is then not passed, so kube-proxy's file or
## the program's default decides. The line shows that default, or an example where there is none.
## Reference: https://github.com/fairlead-lb/fairlead/blob/main/docs/reference/chart.md

## Required: the API server's own URL, as every node reaches it. Its ClusterIP works only once Fairlead runs.
# apiServer: https://192.0.2.1:6443
## Turn this off only if kubeProxyConfig or the Pods' environment names such an address.
requireAPIServer: true

## The pods' ranges. Without them, no client is treated as a pod. An example:
# podCIDRs: [10.244.0.0/16, "fd00:244::/56"]

image:
  repository: ghcr.io/fairlead-lb/fairlead
  ## Empty is the chart's appVersion.
  tag: ""
  ## As in sha256:... It wins over the tag.
  digest: ""
  ## The registry may be behind a Service, so a node must be able to start its agent without a pull.
  pullPolicy: IfNotPresent
  ## Names of Secrets in the release's namespace.
  pullSecrets: []

bgp:
  ## The nodes' AS number, unless a peer's localASN or the Node gives another. An example:
  # asn: 64512
  ## Beside another BGP speaker on the node: listener, session or none.
  # yieldTo: listener
  ## Let an agent be Ready before any of its sessions has come up.
  # readyWithoutSession: false
  ## BGPPeers, from name to spec, as in
  ##   tor: {address: 10.0.1.1, asn: 65000, gracefulRestart: {}}
  peers: {}

## AddressPools, from name to spec, as in
##   public: {addresses: [203.0.113.0/24]}
pools: {}

## Advertisements, from name to spec. Each has either bgp or layer2, as in
##   public: {pools: [public], bgp: {peers: [tor], communities: ["65000:7"]}}
##   home: {pools: [home], layer2: {}}
advertisements: {}

## Give the agent the rights that it needs while it replaces another proxy. Turn it off once every node has moved.
takeover: false

## kube-proxy's KubeProxyConfiguration. Give text or key. Values that are set win over it.
kubeProxyConfig:
  ## The file itself, or its ConfigMap as YAML, as from --set-file. The chart stores it in the ConfigMap below.
  text: ""
  ## Or the file's key in that ConfigMap, if you made it yourself.
  key: ""
  configMap: kube-proxy

advertise:
  ## These three are stricter than the program's defaults, which are [all].
  ## The loadBalancerClasses whose addresses are announced. unset is a Service that names none.
  classes: [unset, fairlead.io/bgp]
  ## The communities that a Service's annotation may set, as in "65000:*". These only keep its own route closer.
  serviceCommunities: [no-export, no-advertise, no-export-subconfed, no-peer]
  ## The other attributes that it may set: local-preference, med, as-path-prepend.
  serviceAttributes: [none]
  # loadBalancerIPs: true
  # externalIPs: false
  # clusterIPs: false
  ## What a Service may have advertised by kube-router's annotations. An example:
  # onRequest: [clusterip, externalip, loadbalancerip]
  ## Keep a Local VIP's route while the node's terminating endpoints still serve.
  # terminating: false
  ## Advertise from a node that has the label node.kubernetes.io/exclude-from-external-load-balancers.
  # ignoreExcludeLabel: false
  # drainOnCordon: false
  ## How long Local VIPs stay announced without the API server. 0 is for ever.
  # maxStaleView: 0

## Answering ARP and NDP, for the VIPs of an Advertisement with layer2.
layer2:
  ## Add NET_RAW, for such an Advertisement that you apply yourself. One in advertisements adds it by itself.
  enabled: false
  ## The silence after which other nodes take a node's VIPs.
  # timeout: 500ms
  ## How long they leave them while its agent restarts.
  # restartTime: 30s

## Keep the connections that a router moves to another node.
handBack:
  # enabled: true
  ## The UDP port that must be open between the nodes.
  # port: 7947
  ## A Secret of your own that has the agents' key under "key". Empty has the agents make one.
  keySecret: ""

## With proxy.enabled=false, the proxy that serves what Fairlead announces.
otherProxy:
  ## Empty if it has none, as Cilium by default.
  # healthz: 127.0.0.1:10256
  ## How long that may give no answer before the routes go.
  # timeout: 10s

proxy:
  ## With false, Fairlead only allocates and announces, beside kube-proxy or Cilium. It then needs no apiServer.
  # enabled: true
  ## How pods are told from other clients: ClusterCIDR, NodeCIDR, BridgeInterface or InterfaceNamePrefix.
  # detectLocalMode: ClusterCIDR
  ## For the last two modes. Examples:
  # podBridgeInterface: cni0
  # podInterfaceNamePrefix: cali
  # masqueradeAll: false
  ## CIDRs, or primary. By default, all of the node's addresses serve NodePorts. An example:
  # nodePortAddresses: [primary]
  # nodePortRange: 30000-32767
  ## Serve only the external IPs in these ranges. An example:
  # externalIPRanges: [198.51.100.0/24]
  ## The ports that no Service may take on a node's address. It replaces the default list. An example:
  # refusedPorts: [22, 2379-2381]
  # legacyAnnotations: false
  # ignoreKubeRouterNodeAnnotations: false

## In ipvs and conntrack, a timeout or size of 0 leaves the kernel's.
ipvs:
  # scheduler: rr
  ## How long an endpoint that has left the slices keeps its open connections.
  # gracefulPeriod: 30s
  # tcpTimeout: 3h
  # tcpFinTimeout: 0
  # udpTimeout: 0

conntrack:
  # maxPerCore: 32768
  # min: 131072
  # tcpEstablishedTimeout: 24h
  # tcpCloseWaitTimeout: 1h
  # udpTimeout: 0
  # udpStreamTimeout: 0
  # tcpBeLiberal: false

log:
  # level: info
  # format: json

agent:
  ## The probes follow it. Empty turns it and the probes off. With proxy.enabled=false, the default port is 7948.
  # healthzBindAddress: 0.0.0.0:10256
  ## With monitoring, the default is 0.0.0.0:10249. With proxy.enabled=false, the port is 7949.
  # metricsBindAddress: 127.0.0.1:10249
  ## Each Service's traffic: five series for each Service and node. With monitoring.enabled, the default is true.
  # serviceMetrics: false
  ## How long a change may wait for the kernel before its route goes.
  # stuckAfter: 1m
  ## Serve /debug/pprof/ on 127.0.0.1. An example:
  # profilingPort: 6060
  ## Add NET_RAW, which a BGPPeer with an interface needs. Such a peer in bgp.peers adds it by itself.
  unnumberedBGP: false
  ## Where the host has its kernel modules.
  modulesPath: /lib/modules
  ## On how many nodes at a time a new agent starts beside the old one and takes over: a number or a percentage.
  maxSurge: 1
  ## If not 0, a rollout stops the old agent first, on this many nodes at a time, and maxSurge is ignored.
  maxUnavailable: 0
  ## How long a new agent must pass its readiness probe before the old one is deleted, and the next node's turn comes.
  minReadySeconds: 15
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations:
    - operator: Exists
  priorityClassName: system-node-critical
  ## No limits: a node whose agent is throttled or killed serves stale endpoints.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
  initResources:
    requests: {cpu: 10m, memory: 32Mi}
  podLabels: {}
  podAnnotations: {}
  ## Flags that have no value here. They come last.
  extraArgs: []

allocator:
  enabled: true
  replicas: 2
  ## The allocator runs in the pod network and uses the API server's ClusterIP, unless this is set. An example:
  # apiServer: https://192.0.2.1:6443
  ## The class of Services that name none. Use none while another controller gives them addresses.
  # defaultClass: fairlead.io/bgp
  # leaseDuration: 15s
  ## From this many Nodes, the agents get a summary of them in place of a watch of them all. 0 turns that off.
  # nodeSummaryMinNodes: 200
  ## The class fairlead.io/node-addresses, which lets a Service take a port on every node.
  nodeAddresses:
    # enabled: false
    # ignoreExcludeLabel: false
    ## Examples:
    # selector: role=edge
    # refusedPorts: [22, 30000-32767]
  ## Addresses to keep out of the pools, besides those that the allocator finds.
  reserved:
    # ignoreFoundPodCIDRs: false
    ## Examples:
    # podCIDRs: [10.245.0.0/16]
    # serviceCIDRs: [10.96.0.0/12]
    # routers: [10.0.1.1]
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []

monitoring:
  ## Open the agents' metrics to the network, and add a PodMonitor, alerts and a Grafana dashboard.
  enabled: false
  ## Labels for all three, by which your Prometheus selects them. kube-prometheus-stack wants {release: ITS-NAME}.
  labels: {}
  ## A part follows monitoring.enabled while its own is null. The first two need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: null
    labels: {}
  rules:
    enabled: null
    labels: {}
  dashboard:
    enabled: null
    labels:
      grafana_dashboard: "1"

crds:
  ## Have "helm upgrade" bring the CRDs up to date. Turn it off, and install with --skip-crds, to apply them yourself.
  upgrade: true
