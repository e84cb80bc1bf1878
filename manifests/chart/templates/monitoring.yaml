{{- /* The files are read as data, because they have Prometheus's and Grafana's own {{ }} in them. */ -}}
{{- $monitoring := .Values.monitoring }}
{{- $agentPort := include "fairlead.metricsPort" . }}
{{- range $path, $settings := dict "files/podmonitor.yaml" $monitoring.podMonitor "files/rules.yaml" $monitoring.rules }}
{{- if $settings.enabled }}
{{- $object := $.Files.Get $path | replace ":10249\"" (printf ":%s\"" $agentPort) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- with $settings.labels }}
{{- $_ := set $object.metadata "labels" . }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fairlead-dashboard
  namespace: {{ toJson .Release.Namespace }}
  {{- with $monitoring.dashboard.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  fairlead.json: {{ .Files.Get "files/fairlead.json" | toJson }}
{{- end }}
