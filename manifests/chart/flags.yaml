# Which value sets each flag. The templates build the arguments from this table, and "make manifests" builds
# values.schema.json and the table in docs/reference/chart.md from it. Every flag is in one of its command's two lists.
run:
  values:
    - {flag: master, value: apiServer}
    - {flag: cluster-cidr, value: podCIDRs}
    - {flag: log-level, value: log.level}
    - {flag: log-format, value: log.format}
    - {flag: cluster-asn, value: bgp.asn}
    - {flag: bgp-yield-to, value: bgp.yieldTo}
    - {flag: ready-without-bgp, value: bgp.readyWithoutSession}
    - {flag: advertise-loadbalancer-ip, value: advertise.loadBalancerIPs}
    - {flag: advertise-external-ip, value: advertise.externalIPs}
    - {flag: advertise-cluster-ip, value: advertise.clusterIPs}
    - {flag: advertise-on-request, value: advertise.onRequest}
    - {flag: advertise-classes, value: advertise.classes}
    - {flag: service-communities, value: advertise.serviceCommunities}
    - {flag: service-attributes, value: advertise.serviceAttributes}
    - {flag: advertise-terminating, value: advertise.terminating}
    - {flag: ignore-exclude-lb, value: advertise.ignoreExcludeLabel}
    - {flag: drain-on-cordon, value: advertise.drainOnCordon}
    - {flag: max-stale-view, value: advertise.maxStaleView}
    - {flag: layer2-timeout, value: layer2.timeout}
    - {flag: layer2-restart-time, value: layer2.restartTime}
    - {flag: hand-back, value: handBack.enabled}
    - {flag: agent-port, value: handBack.port}
    - {flag: proxy, value: proxy.enabled}
    - {flag: other-proxy-healthz, value: otherProxy.healthz}
    - {flag: other-proxy-timeout, value: otherProxy.timeout}
    - {flag: detect-local-mode, value: proxy.detectLocalMode}
    - {flag: pod-bridge-interface, value: proxy.podBridgeInterface}
    - {flag: pod-interface-name-prefix, value: proxy.podInterfaceNamePrefix}
    - {flag: masquerade-all, value: proxy.masqueradeAll}
    - {flag: nodeport-addresses, value: proxy.nodePortAddresses}
    - {flag: service-node-port-range, value: proxy.nodePortRange}
    - {flag: service-external-ip-range, value: proxy.externalIPRanges}
    - {flag: refused-ports, value: proxy.refusedPorts}
    - {flag: legacy-annotations, value: proxy.legacyAnnotations}
    - {flag: ignore-kube-router-node-annotations, value: proxy.ignoreKubeRouterNodeAnnotations}
    - {flag: ipvs-scheduler, value: ipvs.scheduler}
    - {flag: ipvs-graceful-period, value: ipvs.gracefulPeriod}
    - {flag: ipvs-tcp-timeout, value: ipvs.tcpTimeout}
    - {flag: ipvs-tcpfin-timeout, value: ipvs.tcpFinTimeout}
    - {flag: ipvs-udp-timeout, value: ipvs.udpTimeout}
    - {flag: conntrack-max-per-core, value: conntrack.maxPerCore}
    - {flag: conntrack-min, value: conntrack.min}
    - {flag: conntrack-tcp-timeout-established, value: conntrack.tcpEstablishedTimeout}
    - {flag: conntrack-tcp-timeout-close-wait, value: conntrack.tcpCloseWaitTimeout}
    - {flag: conntrack-udp-timeout, value: conntrack.udpTimeout}
    - {flag: conntrack-udp-timeout-stream, value: conntrack.udpStreamTimeout}
    - {flag: conntrack-tcp-be-liberal, value: conntrack.tcpBeLiberal}
    - {flag: healthz-bind-address, value: agent.healthzBindAddress}
    - {flag: metrics-bind-address, value: agent.metricsBindAddress}
    - {flag: service-metrics, value: agent.serviceMetrics}
    - {flag: stuck-after, value: agent.stuckAfter}
    - {flag: profiling-port, value: agent.profilingPort}
  omitted:
    - flags: [agent-key-file, agent-key-secret]
      reason: The chart mounts a Secret, and names it in the environment; see `handBack.keySecret`.
    - flags: [config]
      reason: "`kubeProxyConfig` sets it."
    - flags:
        - peer-router-ips
        - peer-router-asns
        - peer-router-ports
        - peer-router-passwords-file
        - peer-router-multihop-ttl
        - peer-router-ttl-security
        - bgp-holdtime
        - bgp-graceful-restart
        - bgp-graceful-restart-time
        - enable-bfd
      reason: "Each is a field of a peer in `bgp.peers`."
    - flags: [hostname-override, router-id]
      reason: They differ from node to node.
    - flags: [kubeconfig]
      reason: The Pod has a ServiceAccount.
    - flags: [dry-run]
      reason: The agent would exit.
allocator:
  values:
    - {flag: master, value: allocator.apiServer}
    - {flag: log-level, value: log.level}
    - {flag: log-format, value: log.format}
    - {flag: default-class, value: allocator.defaultClass}
    - {flag: leader-elect-lease-duration, value: allocator.leaseDuration}
    - {flag: node-summary-min-nodes, value: allocator.nodeSummaryMinNodes}
    - {flag: node-addresses, value: allocator.nodeAddresses.enabled}
    - {flag: node-selector, value: allocator.nodeAddresses.selector}
    - {flag: ignore-exclude-lb, value: allocator.nodeAddresses.ignoreExcludeLabel}
    - {flag: refused-ports, value: allocator.nodeAddresses.refusedPorts}
    - {flag: cluster-cidr, value: allocator.reserved.podCIDRs}
    - {flag: ignore-found-pod-ranges, value: allocator.reserved.ignoreFoundPodCIDRs}
    - {flag: service-cluster-ip-range, value: allocator.reserved.serviceCIDRs}
    - {flag: peer-router-ips, value: allocator.reserved.routers}
  omitted:
    - flags: [metrics-bind-address]
      reason: It is always port 10249 of the Pod, where the readiness probe asks.
    - flags: [kubeconfig]
      reason: The Pod has a ServiceAccount.
