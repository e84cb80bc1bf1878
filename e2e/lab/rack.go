package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
)

// FabricLink joins node4 to the FRR router a second time, with link-local addresses only.
const FabricLink = "fabric"

var (
	secondRackSubnet   = newSubnet("10.0.2.0/24", "fd00:2::/64")
	secondClientSubnet = newSubnet("10.0.101.0/24", "fd00:101::/64")
)

// Rack is the second rack. Its router is also the first rack's second one.
type Rack struct {
	Router *FRR
	// InFirstRack is the router's address on the link of node1 to node3.
	InFirstRack Addrs
	// Node is node4.
	Node *Node
	// Client is outside the cluster, behind this router.
	Client *Host
}

// SecondRack returns the second rack, which is built on the first call.
func (l *Lab) SecondRack() (*Rack, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.second != nil {
		return l.second, nil
	}
	router, err := newGateway("tor2", secondRackSubnet)
	if err != nil {
		return nil, err
	}
	rack := &Rack{Router: &FRR{Gateway: router}, InFirstRack: rackSubnet.host(2)}
	rack.Node, err = router.addNode(nodeSpec{number: 4, zone: "b"})
	if err != nil {
		return nil, err
	}
	router.nodes = append(router.nodes, l.Nodes...)
	rack.Client, err = router.addHost("client2", secondClientSubnet)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		l.joinRacks(rack),
		rack.addFabric(),
		rack.Router.start(),
		l.Cluster.register(context.Background(), rack.Node),
	)
	if err != nil {
		return nil, fmt.Errorf("building the second rack: %w", err)
	}
	l.second = rack
	return rack, nil
}

func (l *Lab) joinRacks(rack *Rack) error {
	const link = "rack1"
	first, second := l.Router, rack.Router
	port, err := first.cable(second.Name, second.Host, link)
	if err != nil {
		return err
	}
	err = errors.Join(first.plug(port, rackBridge), second.configure(link, rackSubnet.assign(rack.InFirstRack)...))
	for _, family := range Families {
		prefixes := []netip.Prefix{
			secondRackSubnet.prefix(family),
			secondClientSubnet.prefix(family),
			rack.Node.PodCIDR(family),
		}
		for _, prefix := range prefixes {
			err = errors.Join(err, first.AddRoute(prefix, rack.InFirstRack.Addr(family)))
		}
		for _, node := range second.nodes {
			err = errors.Join(err, second.AddRoute(node.PodCIDR(family), node.Addr(family)))
		}
	}
	return errors.Join(err, second.AddRoute(Single(netip.MustParseAddr(machine.Address)), first.V4))
}

func (r *Rack) addFabric() error {
	_, err := r.Router.cable(FabricLink, r.Node.Host, FabricLink)
	return err
}
