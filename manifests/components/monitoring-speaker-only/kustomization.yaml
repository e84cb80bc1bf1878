# Takes the place of ../monitoring beside ../speaker-only, where port 10249 is the other proxy's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../monitoring
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: fairlead, namespace: fairlead-system}
      spec:
        template:
          metadata:
            annotations: {fairlead.io/metrics-port: "7949"}
          spec:
            containers:
              - name: agent
                command: [fairlead, "--metrics-bind-address=0.0.0.0:7949"]
