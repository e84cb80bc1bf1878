{{- if not (.Values.handBack).keySecret -}}
# The first agent writes a random key into it. It has no data here, so that applying it again keeps that key.
apiVersion: v1
kind: Secret
metadata:
  name: fairlead-agent-key
  namespace: {{ toJson .Release.Namespace }}
  labels:
    app.kubernetes.io/name: fairlead
type: Opaque
{{- end }}
