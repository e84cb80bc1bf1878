# Generated from manifests/chart by "make manifests". Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairlead
  namespace: fairlead-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead
rules:
  - apiGroups: [""]
    resources: [services, nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [fairlead.io]
    resources: [bgppeers, addresspools, advertisements]
    verbs: [list, watch]
  - apiGroups: [fairlead.io]
    resources: [nodereports]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fairlead
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fairlead
subjects:
  - kind: ServiceAccount
    name: fairlead
    namespace: fairlead-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairlead
  namespace: fairlead-system
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fairlead-agent-key]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairlead
  namespace: fairlead-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fairlead
subjects:
  - kind: ServiceAccount
    name: fairlead
    namespace: fairlead-system
