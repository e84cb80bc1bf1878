# The PodMonitor, the alerts and the dashboard, and agents that listen where they are scraped. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../monitoring
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: fairlead, namespace: fairlead-system}
      spec:
        template:
          metadata:
            annotations: {fairlead.io/metrics-port: "10249"}
          spec:
            containers:
              - name: agent
                # Not in args, which an overlay replaces after this. The same flag there wins.
                command: [fairlead, "--metrics-bind-address=0.0.0.0:10249", --service-metrics=true]
  # An agent that the rollout has not reached still listens on loopback, and would look dead.
  - target: {kind: PodMonitor, name: fairlead}
    patch: |
      - op: add
        path: /spec/podMetricsEndpoints/1/relabelings/-
        value:
          sourceLabels: [__meta_kubernetes_pod_annotationpresent_fairlead_io_metrics_port]
          regex: "true"
          action: keep
