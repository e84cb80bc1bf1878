# In the shape of an RKE2 node's settings: everything on loopback.
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: /var/lib/rancher/rke2/agent/kubeproxy.kubeconfig
conntrack:
  maxPerCore: 0
  tcpCloseWaitTimeout: 0s
  tcpEstablishedTimeout: 0s
healthzBindAddress: 127.0.0.1:10256
hostnameOverride: server-1
metricsBindAddress: 127.0.0.1:10249
mode: iptables
