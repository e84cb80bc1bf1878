# Fairlead beside kube-proxy or Cilium. See docs/speaker-only.md.
# It adds --proxy=false to the agent's args, so a patch that replaces those afterwards must repeat that flag.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, name: fairlead}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--proxy=false"}
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: fairlead, namespace: fairlead-system}
      spec:
        template:
          spec:
            initContainers: null # no module is loaded, and no sysctl set
            containers:
              - name: agent
                livenessProbe:
                  httpGet: {port: 7948}
                readinessProbe:
                  httpGet: {port: 7948}
                volumeMounts:
                  - {mountPath: /host/proc/sys/net, $patch: delete}
            volumes:
              - {name: sysctls, $patch: delete}
              - {name: modules, $patch: delete}
