package host

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/linux/firewall"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestRemedyOpensANodePortByItsPortAndAVIPByItsAddress(t *testing.T) {
	iptables := firewall.Chain{Table: firewall.Table{Family: unix.NFPROTO_IPV4, Name: "filter"}, Name: "INPUT"}
	nftables := firewall.Chain{Table: firewall.Table{Family: unix.NFPROTO_INET, Name: "wall"}, Name: "input"}
	for _, c := range []struct {
		chain firewall.Chain
		port  uint16
		want  string
	}{
		{iptables, 80, "iptables -I INPUT -d RANGE -j ACCEPT"},
		{iptables, 30080, "iptables -I INPUT -p udp --dport 30000:32767 -j ACCEPT"},
		{nftables, 80, "nft insert rule inet wall input ip daddr RANGE accept"},
		{nftables, 30080, "nft insert rule inet wall input udp dport 30000-32767 accept"},
	} {
		closed := closedChain{Chain: c.chain, hook: firewall.Input, family: model.IPv4}
		expect.Equal(t, c.want, closed.acceptCommand(firewall.Packet{Protocol: model.UDP, Port: c.port}))
	}
}
