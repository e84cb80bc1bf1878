{{- $agent := .Values.agent -}}
{{- $annotations := $agent.podAnnotations | default dict | deepCopy -}}
{{- with .Values.kubeProxyConfig.text -}}
  {{- /* The agent reads the file once, so a change must restart it. */ -}}
  {{- $_ := set $annotations "checksum/kube-proxy-config" (sha256sum .) -}}
{{- end -}}
{{- if include "fairlead.isScraped" . -}}
  {{- $_ := set $annotations "fairlead.io/metrics-port" (include "fairlead.metricsPort" .) -}}
{{- end -}}
{{- $probeWaits := and (not $agent.maxUnavailable) (include "fairlead.healthzAddress" .) -}}
{{- $keySecret := (.Values.handBack).keySecret -}}
{{- $isProxy := not (include "fairlead.speakerOnly" .) -}}
{{- $takesOver := include "fairlead.takesOver" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fairlead
  namespace: {{ toJson .Release.Namespace }}
  labels:
    app.kubernetes.io/name: fairlead
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fairlead
  updateStrategy:
    {{- if $agent.maxUnavailable }}
    # The old agent goes first, which leaves a gap.
    rollingUpdate: {maxUnavailable: {{ toJson $agent.maxUnavailable }}, maxSurge: 0}
    {{- else }}
    # The new agent starts beside the old one, and takes over its ports and its sessions.
    rollingUpdate: {maxUnavailable: 0, maxSurge: {{ toJson ($agent.maxSurge | default 1) -}} }
    {{- end }}
  {{- if $probeWaits }}
  # The readiness probe waits instead. In a surge the controller can miss the end of this time, and stall the rollout.
  minReadySeconds: 0
  {{- else }}
  # How long a new agent must be Ready before the next node's turn comes.
  minReadySeconds: {{ int $agent.minReadySeconds }}
  {{- end }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fairlead
        {{- with $agent.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fairlead
      hostNetwork: true
      {{- if $takesOver }}
      hostPID: true # to see whether the other proxy still runs
      {{- end }}
      dnsPolicy: Default # the cluster's DNS is behind a Service
      {{- with include "fairlead.podSettings" (dict "pod" $agent "image" .Values.image) }}
      {{- . | nindent 6 }}
      {{- end }}
      {{- if $isProxy }}
      initContainers:
        - name: init
          image: {{ include "fairlead.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [init]
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          {{- with $agent.initResources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: modules, mountPath: /lib/modules, readOnly: true}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "fairlead.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ include "fairlead.agentArgs" . }}
          {{- if $agent.maxUnavailable }}
          ports:
            - {name: metrics, containerPort: {{ include "fairlead.metricsPort" . -}} }
          {{- else }}
          # No port is declared: on the host's network, that would keep a second Pod off the node.
          {{- end }}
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
            {{- if not $keySecret }}
            - {name: AGENT_KEY_SECRET, value: fairlead-agent-key}
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t} # to use the host paths where SELinux enforces
            capabilities:
              drop: [ALL]
              {{- if $takesOver }}
              add: [NET_ADMIN, NET_RAW] # iptables opens a raw socket
              {{- else if include "fairlead.usesLayer2" . }}
              add: [NET_ADMIN, NET_RAW] # to answer ARP and NDP
              {{- else if include "fairlead.usesUnnumberedBGP" . }}
              add: [NET_ADMIN, NET_RAW] # a peer is found by its interface
              {{- else }}
              add: [NET_ADMIN]
              {{- end }}
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          # The other probes reach whichever agent has the port, so they must wait until that is this Pod's.
          startupProbe:
            exec: {command: [fairlead, started]}
            periodSeconds: 2
            timeoutSeconds: 40
            failureThreshold: 1000000 # a restart does not help an agent that waits
          {{- with include "fairlead.healthzAddress" . }}
          livenessProbe:
            httpGet: {path: /livez, {{ include "fairlead.probeTarget" . -}} }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, {{ include "fairlead.probeTarget" . -}} }
            periodSeconds: 5
            timeoutSeconds: 5
            {{- if $probeWaits }}
            # The old agent stays in reserve for this many periods, less one.
            successThreshold: {{ add 1 (div (add (int $agent.minReadySeconds) 4) 5) }}
            {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if $takesOver }}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
            {{- end }}
            - {name: state, mountPath: /run/fairlead}
            {{- if $isProxy }}
            # The container's own /proc/sys is read-only.
            - {name: sysctls, mountPath: /host/proc/sys/net}
            {{- end }}
            - {name: config, mountPath: /etc/fairlead, readOnly: true}
            - {name: key, mountPath: /etc/fairlead-key, readOnly: true}
      volumes:
        {{- if $takesOver }}
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
        {{- end }}
        - name: config # for --config
          configMap: {name: {{ toJson .Values.kubeProxyConfig.configMap }}, optional: {{ empty (include "fairlead.configKey" .) -}} }
        - name: key # an agent serves without it, and takes it up when it appears
          secret: {secretName: {{ $keySecret | default "fairlead-agent-key" | toJson }}, optional: true, defaultMode: 256}
        - name: state
          hostPath: {path: /run/fairlead, type: DirectoryOrCreate}
        {{- if $isProxy }}
        - name: sysctls
          hostPath: {path: /proc/sys/net, type: Directory}
        - name: modules
          hostPath: {path: {{ toJson $agent.modulesPath -}} }
        {{- end }}
