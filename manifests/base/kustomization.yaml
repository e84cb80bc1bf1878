apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - bgppeers.yaml
  - addresspools.yaml
  - advertisements.yaml
  - nodereports.yaml
  - rbac.yaml
  - viewer.yaml
  - agent-key.yaml
  - daemonset.yaml
  - allocator.yaml
