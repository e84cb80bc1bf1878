package model

// The default ports of the agent. They are kube-proxy's, which load balancers and scrapers expect.
const (
	DefaultHealthzPort = 10256
	DefaultMetricsPort = 10249
)
