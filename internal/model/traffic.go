package model

// TrafficCounters are the kernel's totals for one virtual server. Those of 32 bits wrap.
type TrafficCounters struct {
	Connections, PacketsIn, PacketsOut uint32
	BytesIn, BytesOut                  uint64
}

// Destinations are where a node's Services take connections, and where they send them.
type Destinations struct {
	Frontends []FrontendKey
	Backends  []FrontendKey // a sample
}
