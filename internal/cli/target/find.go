package target

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Find returns the Services that the target stands for, of which there is at least one.
func (t Target) Find(in *model.Inspection) ([]*model.InspectedService, error) {
	if t.At.IsValid() {
		return t.findAddress(in)
	}
	for _, name := range t.Names {
		if found := named(in, name); len(found) > 0 {
			return found, nil
		}
	}
	name := t.Names[len(t.Names)-1]
	namesakes := named(in, model.NamespacedName{Name: name.Name})
	switch {
	case name.Namespace == "":
		return nil, fmt.Errorf("no namespace has a Service %s; kubectl get services -A shows the names", name.Name)
	case t.qualified && isWorkload(name):
		return nil, workloadError(name)
	case t.qualified && len(namesakes) > 0:
		return nil, fmt.Errorf("there is no Service %s; did you mean %s?", name, namesakes[0].Name)
	case len(namesakes) > 0:
		return nil, fmt.Errorf("there is no Service %s; for %s, add -n %s",
			name, namesakes[0].Name, namesakes[0].Name.Namespace)
	}
	return nil, fmt.Errorf("there is no Service %s; kubectl get services -A shows the names", name)
}

func named(in *model.Inspection, name model.NamespacedName) []*model.InspectedService {
	return where(in, func(s *model.InspectedService) bool {
		return s.Name == name || name.Namespace == "" && s.Name.Name == name.Name
	})
}

func where(in *model.Inspection, wanted func(*model.InspectedService) bool) []*model.InspectedService {
	return slices.DeleteFunc(slices.Clone(in.Services), func(s *model.InspectedService) bool { return !wanted(s) })
}

func (t Target) findAddress(in *model.Inspection) ([]*model.InspectedService, error) {
	addr, number := t.At.Addr(), t.At.Port()
	node := NodeAt(in, addr)
	hasAddr := func(s *model.InspectedService) bool {
		return slices.Contains(s.Ingress, addr) || s.Proxied != nil && slices.Contains(s.Proxied.Addrs(), addr)
	}
	found := where(in, func(s *model.InspectedService) bool {
		if number == 0 || s.Proxied == nil {
			return hasAddr(s)
		}
		return slices.ContainsFunc(s.Proxied.Ports, func(port model.Port) bool {
			hasNumber := hasAddr(s) && port.Port == number || node != "" && port.NodePort == number
			return hasNumber && t.allows(port.Protocol)
		}) || s.Proxied.HealthPort == number && t.allows(model.TCP) && (hasAddr(s) || node != "")
	})
	if len(found) > 0 {
		return found, nil
	}
	if others := where(in, hasAddr); len(others) > 0 {
		return nil, fmt.Errorf("no Service has the port %s at %s; the address is that of Service %s, so see its ports",
			t.port(), addr, others[0].Name)
	}
	if node != "" {
		return nil, fmt.Errorf("no Service is at %s, an address of Node %s; give it with a NodePort", t.Address(), node)
	}
	return nil, fmt.Errorf("no Service has the address %s; kubectl get services -A shows the addresses", addr)
}

func (t Target) allows(protocol model.Protocol) bool {
	return !t.Protocol.Set || t.Protocol.Value == protocol
}

func (t Target) port() string {
	if t.Protocol.Set {
		return fmt.Sprintf("%d/%s", t.At.Port(), t.Protocol.Value)
	}
	return fmt.Sprint(t.At.Port())
}

// NodeAt names the Node that has an address, if any.
func NodeAt(in *model.Inspection, addr netip.Addr) string {
	for _, host := range in.Hosts {
		if slices.Contains(host.Addrs, addr) {
			return host.Name
		}
	}
	return ""
}
