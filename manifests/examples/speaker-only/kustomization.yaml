# Every node announces what kube-proxy serves. See docs/speaker-only.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../one-router # set the image and the flags there
components:
  - ../../components/speaker-only
