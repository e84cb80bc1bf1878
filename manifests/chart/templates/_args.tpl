{{/*
The flags of one command, each after a comma, to follow the command's name in a flow sequence.
Takes a dict: root, command, and presets for flags whose value is not set.
Only an absent or null value is unset: false, 0, "" and [] are passed on.
*/}}
{{- define "fairlead.flags" -}}
{{- $table := .root.Files.Get "flags.yaml" | fromYaml -}}
{{- range (index $table .command).values -}}
  {{- $found := $.root.Values -}}
  {{- range splitList "." .value -}}
    {{- if not (kindIs "invalid" $found) -}}
      {{- $found = index $found . -}}
    {{- end -}}
  {{- end -}}
  {{- if kindIs "invalid" $found -}}
    {{- $found = index $.presets .flag -}}
  {{- end -}}
  {{- if not (kindIs "invalid" $found) -}}
    , {{ printf "--%s=%s" .flag (include "fairlead.flagText" $found) | toJson }}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A value as a flag takes it. A number from a values file is a float, which would print as 4.2e+09. */}}
{{- define "fairlead.flagText" -}}
{{- if kindIs "slice" . -}}
  {{- range $index, $item := . -}}
    {{- if $index }},{{ end -}}
    {{- include "fairlead.flagText" $item -}}
  {{- end -}}
{{- else if kindIs "float64" . -}}
  {{- int64 . -}}
{{- else -}}
  {{- . -}}
{{- end -}}
{{- end -}}

{{- define "fairlead.agentArgs" -}}
{{- $presets := dict -}}
{{- if include "fairlead.isScraped" . -}}
  {{- $_ := set $presets "metrics-bind-address" (printf "0.0.0.0:%s" (include "fairlead.metricsPort" .)) -}}
{{- end -}}
{{- if include "fairlead.presetsServiceMetrics" . -}}
  {{- $_ := set $presets "service-metrics" true -}}
{{- end -}}
[run
{{- with include "fairlead.configKey" . }}, {{ printf "--config=/etc/fairlead/%s" . | toJson }}{{ end -}}
{{- include "fairlead.flags" (dict "root" . "command" "run" "presets" $presets) -}}
{{- range .Values.agent.extraArgs }}, {{ toJson . }}{{ end -}}
]
{{- end -}}

{{- define "fairlead.allocatorArgs" -}}
[allocator, "--metrics-bind-address=0.0.0.0:10249"
{{- include "fairlead.flags" (dict "root" . "command" "allocator" "presets" dict) -}}
{{- range .Values.allocator.extraArgs }}, {{ toJson . }}{{ end -}}
]
{{- end -}}

{{/* The key of kube-proxy's file in its ConfigMap, or nothing. */}}
{{- define "fairlead.configKey" -}}
{{- if .Values.kubeProxyConfig.text -}}
config.yaml
{{- else -}}
{{- .Values.kubeProxyConfig.key | default "" -}}
{{- end -}}
{{- end -}}
