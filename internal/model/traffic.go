package model

// TrafficCounters are the kernel's totals for one virtual server. Those of 32 bits wrap.
type TrafficCounters struct {
	Connections, PacketsIn, PacketsOut uint32
	BytesIn, BytesOut                  uint64
}
