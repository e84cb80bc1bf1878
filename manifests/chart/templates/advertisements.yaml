{{- range $name, $spec := .Values.advertisements }}
{{- if $spec }}
---
apiVersion: fairlead.io/v1alpha1
kind: Advertisement
metadata:
  name: {{ toJson $name }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
