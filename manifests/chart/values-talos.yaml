# For Talos. No Pod may load a module there, so the machines' configuration lists them, with each scheduler that
# you use. It also turns kube-proxy off:
#
#   machine:
#     kernel:
#       # ip_vs_mh is for session affinity. Hand-back needs nft_queue and nfnetlink_queue, if they are not built in.
#       modules: [{name: ip_vs}, {name: ip_vs_rr}, {name: ip_vs_mh}]
#   cluster:
#     proxy: {disabled: true}
#
# Newer releases have the documents KernelModuleConfig and KubeProxyConfig for the same.
#
# Talos enforces baseline Pod Security, so make the namespace first:
#
#   kubectl create namespace fairlead-system
#   kubectl label namespace fairlead-system pod-security.kubernetes.io/enforce=privileged
#
# Talos labels control plane nodes node.kubernetes.io/exclude-from-external-load-balancers, so they advertise
# nothing. If the cluster has no other nodes, set advertise.ignoreExcludeLabel.
#
# The API server has accepted these values. They have not been run on Talos.

# KubePrism, each node's balancer over the API servers. It is on by default since Talos 1.6.
apiServer: https://127.0.0.1:7445

# The default pod subnet.
podCIDRs: [10.244.0.0/16]

agent:
  # Where Talos's own kube-proxy mounts them from.
  modulesPath: /usr/lib/modules
