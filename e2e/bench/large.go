package main

import (
	"fmt"
	"net/netip"

	moby "github.com/moby/ipvs"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// A large Service has a ClusterIP and two external IPs, so it takes 30,000 real servers.
const (
	largePorts     = 10
	largeEndpoints = 1000
	largeAddresses = 3
	largeServers   = largePorts * largeEndpoints * largeAddresses
)

type largeService struct {
	*corev1.Service
	frontends []netip.AddrPort
}

// createLarge writes the slice first, so that the agent gets all the work at once.
func (b *bench) createLarge(number int) (largeService, error) {
	addresses := []netip.Addr{nth("10.96.1.1", number)}
	service := b.newService(corev1.ServiceTypeClusterIP, lab.TCP, addresses[0])
	for i := 1; i < largeAddresses; i++ {
		external := nth("198.19.0.0", number*largeAddresses+i)
		addresses = append(addresses, external)
		service.Spec.ExternalIPs = append(service.Spec.ExternalIPs, external.String())
	}
	large := largeService{Service: service}
	port := service.Spec.Ports[0]
	service.Spec.Ports = nil
	for i := range largePorts {
		port.Name, port.Port = fmt.Sprint("port-", i), int32(lab.ServicePort)+int32(i)
		service.Spec.Ports = append(service.Spec.Ports, port)
		for _, addr := range addresses {
			large.frontends = append(large.frontends, netip.AddrPortFrom(addr, uint16(port.Port)))
		}
	}
	slice := lab.NewSlice(service, lab.IPv4)
	slice.Endpoints = imaginary(0, largeEndpoints)
	if err := b.Cluster.WriteSlice(b.ctx, slice); err != nil {
		return large, err
	}
	return large, b.Cluster.CreateService(b.ctx, service)
}

func countRealServers(node *lab.Node, services ...largeService) (int, error) {
	var frontends []netip.AddrPort
	for _, service := range services {
		frontends = append(frontends, service.frontends...)
	}
	return countRealServersAt(node, frontends)
}

// editWeights changes one weight in each frontend. The agent then logs when its audit has read one of them.
func editWeights(node *lab.Node, services ...largeService) error {
	handle, err := openIPVS(node.Host)
	if err != nil {
		return err
	}
	defer handle.Close()
	edited := &moby.Destination{Address: imaginaryAddr(0).AsSlice(), Port: lab.PodPort, Weight: 7}
	for _, service := range services {
		for _, at := range service.frontends {
			if err := handle.UpdateDestination(virtualServer(at), edited); err != nil {
				return fmt.Errorf("editing a real server of %s: %w", at, err)
			}
		}
	}
	return nil
}
