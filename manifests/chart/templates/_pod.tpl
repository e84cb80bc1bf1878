{{- define "fairlead.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
  {{- printf "%s@%s" $image.repository $image.digest | toJson -}}
{{- else -}}
  {{- printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | toJson -}}
{{- end -}}
{{- end -}}

{{/* The fields of a Pod's spec that agent and allocator set alike. Takes a dict: pod, the values of one, and image. */}}
{{- define "fairlead.podSettings" -}}
{{- $fields := dict -}}
{{- range $name := list "affinity" "nodeSelector" "priorityClassName" "tolerations" -}}
  {{- with index $.pod $name -}}
    {{- $_ := set $fields $name . -}}
  {{- end -}}
{{- end -}}
{{- $secrets := list -}}
{{- range .image.pullSecrets -}}
  {{- $secrets = append $secrets (dict "name" .) -}}
{{- end -}}
{{- with $secrets -}}
  {{- $_ := set $fields "imagePullSecrets" . -}}
{{- end -}}
{{- with $fields -}}
  {{- toYaml . -}}
{{- end -}}
{{- end -}}

{{/* Where the agent serves its probes, or nothing if it does not. */}}
{{- define "fairlead.healthzAddress" -}}
{{- $address := .Values.agent.healthzBindAddress -}}
{{- $default := empty (include "fairlead.speakerOnly" .) | ternary "0.0.0.0:10256" "0.0.0.0:7948" -}}
{{- kindIs "invalid" $address | ternary $default $address -}}
{{- end -}}

{{- define "fairlead.metricsPort" -}}
{{- $default := empty (include "fairlead.speakerOnly" .) | ternary ":10249" ":7949" -}}
{{- include "fairlead.port" (.Values.agent.metricsBindAddress | default $default) -}}
{{- end -}}

{{/* The two halves of an address such as 127.0.0.1:10256 or [::1]:10256. The host of a wildcard is empty. */}}
{{- define "fairlead.port" -}}
{{- splitList ":" . | last | atoi -}}
{{- end -}}

{{- define "fairlead.host" -}}
{{- $host := regexReplaceAll ":[0-9]+$" . "" | trimAll "[]" -}}
{{- if not (has $host (list "0.0.0.0" "::")) -}}
  {{- $host -}}
{{- end -}}
{{- end -}}

{{/* The fields of a probe's httpGet that reach an address. Without a host, the kubelet asks the node's address. */}}
{{- define "fairlead.probeTarget" -}}
port: {{ include "fairlead.port" . }}{{ with include "fairlead.host" . }}, host: {{ toJson . }}{{ end }}
{{- end -}}
