# Fairlead on the nodes that are labelled fairlead.io/proxy=fairlead. See docs/tasks/from-kube-proxy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../one-router # set the image and the flags there
components:
  - ../../components/takeover
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: fairlead, namespace: fairlead-system}
      spec:
        template:
          spec:
            nodeSelector:
              fairlead.io/proxy: fairlead
