package model

// The default ports of the agent. They are kube-proxy's, which load balancers and scrapers expect.
const (
	DefaultHealthzPort = 10256
	DefaultMetricsPort = 10249
)

// DefaultAgentPort is where the agents ask each other, in UDP. 7946 is MetalLB's, which may run beside them.
const DefaultAgentPort = 7947
