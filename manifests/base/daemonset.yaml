# Generated from manifests/chart by "make manifests". Do not edit.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fairlead
  namespace: fairlead-system
  labels:
    app.kubernetes.io/name: fairlead
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead
  updateStrategy:
    # The new agent starts beside the old one, and takes over its ports and its sessions.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # The readiness probe waits instead. In a surge the controller can miss the end of this time, and stall the rollout.
  minReadySeconds: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairlead
    spec:
      serviceAccountName: fairlead
      hostNetwork: true
      dnsPolicy: Default # the cluster's DNS is behind a Service
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      initContainers:
        - name: init
          image: fairlead
          imagePullPolicy: IfNotPresent
          args: [init]
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          volumeMounts:
            - {name: modules, mountPath: /lib/modules, readOnly: true}
      containers:
        - name: agent
          image: fairlead
          imagePullPolicy: IfNotPresent
          args: [run]
          # No port is declared: on the host's network, that would keep a second Pod off the node.
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # At SIGTERM the agent reads its own Pod, to tell an upgrade from a shutdown. The startup probe needs it too.
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: AGENT_KEY_FILE, value: /etc/fairlead-key/key}
            - {name: AGENT_KEY_SECRET, value: fairlead-agent-key}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t} # to use the host paths where SELinux enforces
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN]
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
          # The other probes reach whichever agent has the port, so they must wait until that is this Pod's.
          startupProbe:
            exec: {command: [fairlead, started]}
            periodSeconds: 2
            timeoutSeconds: 40
            failureThreshold: 1000000 # a restart does not help an agent that waits
          livenessProbe:
            httpGet: {path: /livez, port: 10256}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: 10256}
            periodSeconds: 5
            timeoutSeconds: 5
            # The old agent stays in reserve for this many periods, less one.
            successThreshold: 4
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /run/fairlead}
            # The container's own /proc/sys is read-only.
            - {name: sysctls, mountPath: /host/proc/sys/net}
            - {name: config, mountPath: /etc/fairlead, readOnly: true}
            - {name: key, mountPath: /etc/fairlead-key, readOnly: true}
      volumes:
        - name: config # for --config
          configMap: {name: "kube-proxy", optional: true}
        - name: key # an agent serves without it, and takes it up when it appears
          secret: {secretName: "fairlead-agent-key", optional: true, defaultMode: 256}
        - name: state
          hostPath: {path: /run/fairlead, type: DirectoryOrCreate}
        - name: sysctls
          hostPath: {path: /proc/sys/net, type: Directory}
        - name: modules
          hostPath: {path: "/lib/modules"}
