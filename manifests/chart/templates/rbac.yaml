apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairlead
  namespace: {{ toJson .Release.Namespace }}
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
    namespace: {{ toJson .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairlead
  namespace: {{ toJson .Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [list, watch]
  {{- if not (.Values.handBack).keySecret }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fairlead-agent-key]
    verbs: [get, update]
  {{- end }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairlead
  namespace: {{ toJson .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fairlead
subjects:
  - kind: ServiceAccount
    name: fairlead
    namespace: {{ toJson .Release.Namespace }}
