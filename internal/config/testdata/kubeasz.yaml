# In the shape that kubeasz renders for one node, here the one at 10.0.1.12.
kind: KubeProxyConfiguration
apiVersion: kubeproxy.config.k8s.io/v1alpha1
bindAddress: 10.0.1.12
clientConnection:
  kubeconfig: "/etc/kubernetes/kube-proxy.kubeconfig"
healthzBindAddress: 10.0.1.12:10256
hostnameOverride: "10.0.1.12"
metricsBindAddress: 10.0.1.12:10249
mode: "ipvs"
