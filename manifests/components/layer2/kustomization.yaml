# What the agent needs on top of the base for an Advertisement with layer2. See docs/layer2.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: fairlead, namespace: fairlead-system}
      spec:
        template:
          spec:
            containers:
              - name: agent
                securityContext:
                  capabilities:
                    add: [NET_ADMIN, NET_RAW] # to answer ARP and NDP
