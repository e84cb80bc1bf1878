# For the Prometheus Operator and Grafana's sidecar. The agents need --metrics-bind-address=0.0.0.0:10249.
# ../components/monitoring has these objects, and passes that flag too. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fairlead-system
resources:
  - podmonitor.yaml
  - rules.yaml
configMapGenerator:
  - name: fairlead-dashboard
    files: [fairlead.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
