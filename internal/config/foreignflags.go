package config

// advice says what to do about flags of another proxy that Fairlead lacks. It holds for any value of theirs.
type advice struct {
	flags  string // their names, separated by spaces
	remedy string
}

// kubeRouterFlags has those of kube-router up to 2.11 that kube-proxy lacks.
var kubeRouterFlags = []advice{
	{"hairpin-mode", "drop it; a pod can always reach itself through a Service"},
	{"nodeport-bindon-all-ip", "drop it; for false, use --nodeport-addresses=primary"},
	{"ipvs-graceful-termination", "drop it; for false, use --ipvs-graceful-period=0s"},
	{"ipvs-permit-all", "drop it; if the host's INPUT chain drops by default, accept the VIPs there"},
	{"excluded-cidrs", leavesOthersServers},
	{"service-tcp-timeout", "use --ipvs-tcp-timeout"},
	{"service-tcpfin-timeout", "use --ipvs-tcpfin-timeout"},
	{"service-udp-timeout", "use --ipvs-udp-timeout"},
	{"service-cluster-ip-range", "drop it; the Services say what their ClusterIPs are"},
	{"strict-external-ip-validation", "drop it; --service-external-ip-range limits the external IPs, " +
		"and a BGPPeer's spec.prefixes what is advertised"},
	{"enable-ipv4 enable-ipv6", "drop it; every family that the node has is served, " +
		"and a BGPPeer's spec.families limits what is advertised"},
	{"runtime-endpoint", "drop it; direct server return is not supported"},
	{"run-service-proxy", "drop it; Fairlead is always the service proxy"},

	{"peer-router-passwords", "put its value in a file, such as a mounted Secret, and use " +
		"--peer-router-passwords-file; every process on a node can read a command line"},
	{"bgp-port", "drop it; Fairlead listens on no BGP port, and --peer-router-ports gives the routers'"},
	{"bgp-graceful-restart-deferral-time", "drop it; Fairlead uses no route that a router sends"},
	{"override-nexthop", "drop it; the next hop is the session's own address"},
	{"bfd-desired-min-tx-interval bfd-required-min-rx-interval", "use a BGPPeer's spec.bfd.interval"},
	{"bfd-detection-multiplier", "use a BGPPeer's spec.bfd.multiplier"},
	{"bfd-port", "drop it; BFD always uses port 3784"},
	{"gobgp-admin-address gobgp-admin-port", `drop it; use "fairlead status" and "fairlead routes"`},
	{"nodes-full-mesh nodes-full-mesh-password enable-ibgp",
		"drop it; Fairlead peers only with the routers that it is given"},
	{"run-router", "drop it; Fairlead advertises VIPs if it has a peer, and leaves pods' routes to the CNI"},

	{"run-loadbalancer", `drop it; "fairlead allocator" assigns the addresses`},
	{"loadbalancer-ip-range", "use an AddressPool, and a BGPPeer's spec.prefixes to advertise nothing outside it"},
	{"loadbalancer-default-class", `use --default-class of "fairlead allocator"`},

	{"advertise-pod-cidr auto-mtu disable-source-dest-check enable-cni enable-overlay enable-pod-egress " +
		"overlay-encap overlay-encap-port overlay-type injected-routes-sync-period",
		"drop it; the pod network stays the CNI's job"},
	{"run-firewall netpol-default-deny use-nftables-for-netpol", "drop it; NetworkPolicy stays the CNI's job"},

	{"routes-sync-period loadbalancer-sync-period", noPeriod},
	{"cache-sync-timeout", "drop it; the agent waits until it has read the cluster"},
	{"health-addr health-port", "use --healthz-bind-address, or drop it: the DaemonSet's probes ask port 10256"},
	{"metrics-addr", "use --metrics-bind-address"},
	{"metrics-path", "drop it; the path is always /metrics"},
	{"enable-pprof", "use --profiling-port"},
	{"cleanup-config", removesOldRules},
}

// kubeProxyFlags has those of kube-proxy up to 1.34, some of which kube-router has too.
var kubeProxyFlags = []advice{
	{"proxy-mode", "drop it; Fairlead always uses IPVS. For nftables' default, use --nodeport-addresses=primary"},
	{"bind-address", "drop it; the node's addresses are those of its Node object and its links"},
	{"bind-address-hard-fail", "drop it; the agent exits without its health port, and waits for its metrics port"},
	{"ipvs-strict-arp", "drop it; a node answers no ARP for a VIP"},
	{"ipvs-exclude-cidrs", leavesOthersServers},
	{"iptables-masquerade-bit", "drop it; Fairlead uses no packet marks"},
	{"iptables-localhost-nodeports", "drop it; IPVS cannot serve NodePorts on loopback"},
	{"conntrack-max", "use --conntrack-min"},
	{"config-sync-period iptables-sync-period iptables-min-sync-period ipvs-sync-period ipvs-min-sync-period",
		noPeriod},
	{"kube-api-burst kube-api-qps kube-api-content-type", "drop it; the API client has no settings"},
	{"healthz-port", "use --healthz-bind-address"},
	{"metrics-port", "use --metrics-bind-address"},
	{"profiling", "use --profiling-port"},
	{"oom-score-adj", "drop it; the kubelet sets it from the Pod's priority class"},
	{"v vmodule stderrthreshold", "use --log-level"},
	{"logging-format", "use --log-format"},
	{"log-flush-frequency log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size " +
		"log-text-split-stream logtostderr alsologtostderr log-dir log-file log-file-max-size log-backtrace-at " +
		"add-dir-header one-output skip-headers skip-log-headers", "drop it; the log goes to standard error"},
	{"feature-gates show-hidden-metrics-for-version boot-id-file machine-id-file write-config-to " +
		"proxy-port-range udp-timeout resource-container", "drop it; Fairlead has nothing like it"},
	{"init-only", `use "fairlead init"`},
	{"cleanup cleanup-ipvs", removesOldRules},
	{"version V", `use "fairlead version"`},
}

const (
	noPeriod            = "drop it; each change is applied when it comes, and the kernel is checked all the time"
	leavesOthersServers = "drop it; Fairlead leaves other programs' virtual servers alone"
	removesOldRules     = `drop it; the agent removes the old proxy's rules, and "fairlead cleanup" its own`
)

// kubeRouterDefaults follows the advice, since a flag that is absent gets none.
const kubeRouterDefaults = `These defaults differ from kube-router's. To keep its behaviour, set what you have not set:
  --advertise-loadbalancer-ip=false
  --nodeport-addresses=primary, unless it had --nodeport-bindon-all-ip
  --cluster-asn=64512, if it had peers
  --service-external-ip-range, without which Fairlead serves every external IP, and kube-router from 2.8 none`
