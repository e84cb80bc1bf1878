package takeover

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

var (
	// proxySetName leaves out the sets of kube-router's routing and network policy.
	proxySetName = regexp.MustCompile(
		`^KUBE-(6-)?(LOOP-BACK|CLUSTER-IP|EXTERNAL-IP|LOAD-BALANCER|NODE-PORT|HEALTH-CHECK-NODE|IPVS-IPS)` +
			`|^(inet6:)?kube-router-(local-ips|svip|service-ips|ipvs-services)`)
	// filterSetName matches those that send a packet to a rule which may refuse it.
	filterSetName = regexp.MustCompile(`(IPVS-IPS|LOAD-BALANCER-FW|svip|service-ips)$`)
)

// listProxySets asks only for names: a CNI's sets can be large.
func listProxySets() []string {
	const namesOnly = 1 << 1
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_IPSET<<8|nl.IPSET_CMD_LIST, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.NFPROTO_IPV4})
	request.AddData(nl.NewRtAttr(nl.IPSET_ATTR_PROTOCOL, nl.Uint8Attr(nl.IPSET_PROTOCOL)))
	request.AddData(&nl.Uint32Attribute{Type: nl.IPSET_ATTR_FLAGS | nl.NLA_F_NET_BYTEORDER, Value: namesOnly})
	answers, _ := request.Execute(unix.NETLINK_NETFILTER, 0) // a kernel without ipset refuses, and has none

	var names []string
	for _, answer := range answers {
		attributes, _ := nl.ParseRouteAttr(answer[nl.SizeofNfgenmsg:]) // the kernel's own are well formed
		for _, a := range attributes {
			name := unix.ByteSliceToString(a.Value)
			if a.Attr.Type == nl.IPSET_ATTR_SETNAME && proxySetName.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// flushFilterSets needs no iptables, and makes harmless any chain that has to stay.
func (s *ProxyState) flushFilterSets() error {
	var errs []error
	for _, set := range s.sets {
		if filterSetName.MatchString(set) {
			errs = append(errs, netlink.IpsetFlush(set))
		}
	}
	return errors.Join(errs...)
}

func (s *ProxyState) destroySets() error {
	var errs []error
	for _, set := range s.sets {
		if err := netlink.IpsetDestroy(set); err != nil {
			errs = append(errs,
				fmt.Errorf("destroy the ipset %s: %w; if a rule of your own uses it, replace that rule", set, err))
		}
	}
	return errors.Join(errs...)
}
