# Generated from manifests/chart by "make manifests". Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairlead-allocator
  namespace: fairlead-system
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
    namespace: fairlead-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairlead-allocator
  namespace: fairlead-system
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
      - fairlead-nodes-00
      - fairlead-nodes-01
      - fairlead-nodes-02
      - fairlead-nodes-03
      - fairlead-nodes-04
      - fairlead-nodes-05
      - fairlead-nodes-06
      - fairlead-nodes-07
      - fairlead-nodes-08
      - fairlead-nodes-09
      - fairlead-nodes-10
      - fairlead-nodes-11
      - fairlead-nodes-12
      - fairlead-nodes-13
      - fairlead-nodes-14
      - fairlead-nodes-15
      - fairlead-nodes-16
      - fairlead-nodes-17
      - fairlead-nodes-18
      - fairlead-nodes-19
      - fairlead-nodes-20
      - fairlead-nodes-21
      - fairlead-nodes-22
      - fairlead-nodes-23
      - fairlead-nodes-24
      - fairlead-nodes-25
      - fairlead-nodes-26
      - fairlead-nodes-27
      - fairlead-nodes-28
      - fairlead-nodes-29
      - fairlead-nodes-30
      - fairlead-nodes-31
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairlead-allocator
  namespace: fairlead-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fairlead-allocator}
subjects:
  - kind: ServiceAccount
    name: fairlead-allocator
    namespace: fairlead-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairlead-allocator
  namespace: fairlead-system
  labels:
    app.kubernetes.io/name: fairlead-allocator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead-allocator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairlead-allocator
    spec:
      serviceAccountName: fairlead-allocator
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fairlead-allocator
      containers:
        - name: allocator
          image: fairlead
          imagePullPolicy: IfNotPresent
          args: [allocator, "--metrics-bind-address=0.0.0.0:10249"]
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
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          readinessProbe:
            httpGet: {path: /readyz, port: 10249}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
