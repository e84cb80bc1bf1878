# A Pod in which to run fairlead on a node that has no agent: doctor, a dry run, or cleanup.
# Replace NODE and IMAGE. It ends after an hour.
apiVersion: v1
kind: Pod
metadata:
  name: node-shell
  namespace: fairlead-system
spec:
  nodeName: NODE
  serviceAccountName: fairlead
  hostNetwork: true
  hostPID: true
  dnsPolicy: Default
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  tolerations:
    - operator: Exists
  containers:
    - name: shell
      image: IMAGE
      command: [sleep, "3600"]
      env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        # So that a dry run reads --config as the agent's Pod will.
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seLinuxOptions: {type: spc_t}
        capabilities:
          drop: [ALL]
          add: [NET_ADMIN, NET_RAW]
      volumeMounts:
        - {name: state, mountPath: /run/fairlead}
        - {name: modules, mountPath: /lib/modules, readOnly: true}
        - {name: config, mountPath: /etc/fairlead, readOnly: true}
  volumes:
    - name: config # for --config
      configMap: {name: kube-proxy, optional: true}
    - name: state
      hostPath: {path: /run/fairlead, type: DirectoryOrCreate}
    - name: modules
      hostPath: {path: /lib/modules}
