{{/* Each of these is "true" or nothing. */}}

{{/* Whether a part of monitoring is on. Takes a list: the root, and podMonitor, rules or dashboard. */}}
{{- define "fairlead.monitors" -}}
{{- $monitoring := (first .).Values.monitoring -}}
{{- $own := (index $monitoring (last .)).enabled -}}
{{- if or $own (and $monitoring.enabled (kindIs "invalid" $own)) }}true{{ end -}}
{{- end -}}

{{/* Without the PodMonitor, monitoring.enabled is for a Prometheus that has a scrape config of its own. */}}
{{- define "fairlead.isScraped" -}}
{{- if or .Values.monitoring.enabled .Values.monitoring.podMonitor.enabled }}true{{ end -}}
{{- end -}}

{{/* Whether the agents export each Service's traffic, for the dashboard. A speaker-only agent sees none. */}}
{{- define "fairlead.presetsServiceMetrics" -}}
{{- if and .Values.monitoring.enabled (not (include "fairlead.speakerOnly" .)) }}true{{ end -}}
{{- end -}}
