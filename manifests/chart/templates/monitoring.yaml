{{- /* The files are read as data, because they have Prometheus's and Grafana's own {{ }} in them. */ -}}
{{- $monitoring := .Values.monitoring }}

{{- $podMonitor := .Files.Get "files/podmonitor.yaml" | fromYaml }}
{{- /* An agent that the rollout has not reached may still listen on loopback, and would look dead. */}}
{{- $annotated := list "__meta_kubernetes_pod_annotationpresent_fairlead_io_metrics_port" }}
{{- $keepListening := dict "sourceLabels" $annotated "regex" "true" "action" "keep" }}
{{- $agents := last $podMonitor.spec.podMetricsEndpoints }}
{{- $_ := set $agents "relabelings" (append $agents.relabelings $keepListening) }}

{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $groups := list }}
{{- range $rules.spec.groups }}
  {{- if or $.Values.allocator.enabled (ne .name "fairlead-allocator") }}
    {{- $groups = append $groups . }}
  {{- end }}
{{- end }}
{{- $_ := set $rules.spec "groups" $groups }}

{{- $dashboard := dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" (dict "name" "fairlead-dashboard") }}
{{- $_ := set $dashboard "data" (dict "fairlead.json" (.Files.Get "files/fairlead.json")) }}

{{- range $part, $object := dict "podMonitor" $podMonitor "rules" $rules "dashboard" $dashboard }}
{{- if include "fairlead.monitors" (list $ $part) }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- with merge dict ((index $monitoring $part).labels | default dict) ($monitoring.labels | default dict) }}
{{- $_ := set $object.metadata "labels" . }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
