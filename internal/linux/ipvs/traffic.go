package ipvs

import "github.com/fairlead-lb/fairlead/internal/model"

// Traffic returns the counters of our virtual servers. While another program writes, it may miss some.
func (n *Netlink) Traffic() (map[model.FrontendKey]model.TrafficCounters, error) {
	services, err := n.list()
	traffic := make(map[model.FrontendKey]model.TrafficCounters, len(services))
	for _, s := range services {
		if server := decodeServer(s); !server.Foreign() {
			traffic[server.Key] = model.TrafficCounters{
				Connections: s.Stats.Connections,
				PacketsIn:   s.Stats.PacketsIn,
				PacketsOut:  s.Stats.PacketsOut,
				BytesIn:     s.Stats.BytesIn,
				BytesOut:    s.Stats.BytesOut,
			}
		}
	}
	return traffic, err
}
