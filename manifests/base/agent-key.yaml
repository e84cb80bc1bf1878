# Generated from manifests/chart by "make manifests". Do not edit.
# The first agent writes a random key into it. It has no data here, so that applying it again keeps that key.
apiVersion: v1
kind: Secret
metadata:
  name: fairlead-agent-key
  namespace: fairlead-system
  labels:
    app.kubernetes.io/name: fairlead
type: Opaque
