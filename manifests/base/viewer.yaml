# Generated from manifests/chart by "make manifests". Do not edit.
# What "kubectl fairlead" reads. Nothing is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead-viewer
rules:
  - apiGroups: [""]
    resources: [services, nodes, namespaces]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [fairlead.io]
    resources: [nodereports, bgppeers, addresspools, advertisements]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairlead-allocator]
    verbs: [list]
