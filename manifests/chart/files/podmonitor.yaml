# Generated from manifests/monitoring by "make manifests". Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fairlead
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [fairlead, fairlead-allocator]}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_container_name], regex: agent, action: drop}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
    # An agent declares no port, since that would keep the next agent's Pod off the node during an upgrade.
    - relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_container_name], regex: agent, action: keep}
        - {sourceLabels: [__meta_kubernetes_pod_ip], regex: "([^:]+)", replacement: "${1}:10249", targetLabel: __address__}
        - {sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", replacement: "[${1}]:10249", targetLabel: __address__}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        # Each Pod may name its port, which changes node by node when a speaker-only cluster turns the proxy on.
        - sourceLabels: [__address__, __meta_kubernetes_pod_annotation_fairlead_io_metrics_port]
          regex: "(.+):[0-9]+;([0-9]+)"
          replacement: "${1}:${2}"
          targetLabel: __address__
