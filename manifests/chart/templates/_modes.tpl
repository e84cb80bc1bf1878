{{/* Each of these is "true" or nothing. */}}

{{- define "fairlead.speakerOnly" -}}
{{- if eq (toString (.Values.proxy).enabled) "false" }}true{{ end -}}
{{- end -}}

{{/* A speaker-only agent replaces no proxy, so it gets none of the rights for that. */}}
{{- define "fairlead.takesOver" -}}
{{- if and .Values.takeover (not (include "fairlead.speakerOnly" .)) }}true{{ end -}}
{{- end -}}

{{- define "fairlead.usesLayer2" -}}
{{- $found := (.Values.layer2).enabled -}}
{{- range .Values.advertisements -}}
  {{- /* An empty map is false, and {} is the usual way to write it. */ -}}
  {{- if and . (kindIs "map" .layer2) -}}
    {{- $found = true -}}
  {{- end -}}
{{- end -}}
{{- if $found }}true{{ end -}}
{{- end -}}

{{- define "fairlead.usesUnnumberedBGP" -}}
{{- $found := .Values.agent.unnumberedBGP -}}
{{- range .Values.bgp.peers -}}
  {{- if and . .interface -}}
    {{- $found = true -}}
  {{- end -}}
{{- end -}}
{{- if $found }}true{{ end -}}
{{- end -}}
