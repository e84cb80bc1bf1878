package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

func TestLongLayer2BesideBGP(tt *testing.T) {
	s := beginLayer2(tt)
	s.peer("tor", toBIRD)
	lb := s.ownedByFirst()
	routed := s.balance(newLoadBalancer(cluster), s.VIP(), s.Pod(dc.Nodes[2]).Ready())
	s.routed(routed.vip, dc.Nodes...)
	s.routed(lb.vip)

	s.apply(`{apiVersion: fairlead.io/v1alpha1, kind: Advertisement, metadata: {name: routed-too},
		spec: {serviceSelector: {matchLabels: {layer2: subnet}}, bgp: {}}}`)
	s.routed(lb.vip, dc.Nodes...)
	s.answeredBy(lb, dc.Nodes[0])
}

func TestLongLayer2BesideKubeProxy(tt *testing.T) {
	s := beginLayer2(tt)
	node := dc.Nodes[0]
	args := running[node].args
	c := beginAlone(s.test)
	lb := s.balance(newLayer2Service("subnet", local), vipInOrder(), c.near.Ready(), s.Pod(dc.Nodes[1]).Ready())
	s.answeredBy(lb, dc.Nodes[1])

	s.Log("kube-proxy's IPVS mode has the kernel answer too, until strictARP.")
	const ignore, announce = "net.ipv4.conf.all.arp_ignore", "net.ipv4.conf.all.arp_announce"
	s.Must(errors.Join(node.SetSysctl(ignore, "0"), node.SetSysctl(announce, "0")))
	s.Defer(func() error { return errors.Join(node.SetSysctl(ignore, "3"), node.SetSysctl(announce, "2")) })
	proxy := c.startKubeProxy(lab.IPVS)
	speaker := s.startBeside(node, append([]string{"--proxy=false"}, args...)...)
	s.shows(fairlead(node, "status"), "its kernel sends ARP on eth1", "strictARP")
	s.Must(errors.Join(node.SetSysctl(ignore, "1"), node.SetSysctl(announce, "2")))
	s.shows(fairlead(node, "status"), "answers for 2 of 2 layer 2 VIPs", "!strictARP")
	s.answeredBy(lb, node)

	s.Log("Turning the proxy on moves no VIP.")
	begun := time.Now()
	held := s.holdAt(s.Neighbour, 20, lb.vip)
	next := s.startBeside(node, args...)
	s.logged(next, waitsForItsTurn)
	s.Must(proxy.Kill())
	s.logged(next, tookOver)
	running[node] = &runningAgent{next, args}
	s.terminate(speaker)
	s.answeredBy(lb, node)
	s.onlyClaimedBy(lb.vip, node, begun)
	s.keeps(held)
}
