package ipvs

import "github.com/fairlead-lb/fairlead/internal/model"

// Traffic returns the counters of our virtual servers.
func (n *Netlink) Traffic() (map[model.FrontendKey]model.TrafficCounters, error) {
	services, err := n.list()
	traffic := make(map[model.FrontendKey]model.TrafficCounters, len(services))
	for _, s := range services {
		if server := decodeServer(s); !server.Foreign() {
			traffic[server.Key] = model.TrafficCounters{s.Stats.Connections, s.Stats.PacketsIn, s.Stats.PacketsOut, s.Stats.BytesIn, s.Stats.BytesOut}
		}
	}
	return traffic, err
}
