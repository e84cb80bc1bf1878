{{- $allocator := .Values.allocator -}}
{{- if $allocator.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairlead-allocator
  namespace: {{ toJson .Release.Namespace }}
  labels:
    app.kubernetes.io/name: fairlead-allocator
spec:
  replicas: {{ int $allocator.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead-allocator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairlead-allocator
        {{- with $allocator.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $allocator.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fairlead-allocator
      {{- with include "fairlead.podSettings" (dict "pod" $allocator "image" .Values.image) }}
      {{- . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fairlead-allocator
      containers:
        - name: allocator
          image: {{ include "fairlead.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ include "fairlead.allocatorArgs" . }}
          ports:
            - {name: metrics, containerPort: 10249}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
          {{- with $allocator.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: 10249}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairlead-allocator
  namespace: {{ toJson .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fairlead-allocator
rules:
  - apiGroups: [""]
    resources: [services, nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [fairlead.io]
    resources: [addresspools, advertisements, bgppeers, nodereports]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [fairlead.io]
    resources: [addresspools/status, advertisements/status, bgppeers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fairlead-allocator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairlead-allocator}
subjects:
  - kind: ServiceAccount
    name: fairlead-allocator
    namespace: {{ toJson .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairlead-allocator
  namespace: {{ toJson .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fairlead-allocator]
    verbs: [get, update]
  # The agents' flags name routers and pod ranges, which no Service may be given.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # The summary of the Nodes.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - fairlead-nodes
      {{- range until 32 }}
      - fairlead-nodes-{{ printf "%02d" . }}
      {{- end }}
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairlead-allocator
  namespace: {{ toJson .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fairlead-allocator}
subjects:
  - kind: ServiceAccount
    name: fairlead-allocator
    namespace: {{ toJson .Release.Namespace }}
{{- end }}
