package firewall

import (
	"errors"
	"fmt"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// ipvsInputPriority is where IPVS takes a packet out of the input hook.
	ipvsInputPriority = 99
	// maxReplySize is the most that the kernel puts into one datagram of a dump.
	maxReplySize = 32 << 10
	replyTimeout = 10 * time.Second
	headerSize   = 4
)

// Table is anybody's table.
type Table struct {
	Family uint8 // an NFPROTO constant
	Name   string
}

// String names the table as nft does.
func (t Table) String() string {
	families := map[uint8]string{unix.NFPROTO_INET: "inet", unix.NFPROTO_IPV4: "ip", unix.NFPROTO_IPV6: "ip6"}
	return families[t.Family] + " " + t.Name
}

// Chain is a chain on a hook.
type Chain struct {
	Table Table
	Name  string

	hook       Hook
	policyDrop bool
}

// object is a chain or a set.
type object struct {
	table Table
	name  string
}

// Ruleset reads each chain and set when it is first needed, and remembers it.
// It is for one look at the firewall, from one goroutine.
type Ruleset struct {
	conn   *netlink.Conn
	hooked []Chain
	rules  map[object][]rule
	sets   map[object]*set
	err    error
}

// Open lists the chains that are in force.
func Open() (*Ruleset, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: maxReplySize})
	if err != nil {
		return nil, fmt.Errorf("open a netlink socket to nftables: %w", err)
	}
	r := &Ruleset{conn: conn, rules: map[object][]rule{}, sets: map[object]*set{}}
	r.listChains()
	return r, nil
}

// Close returns the first read that failed. After one, no answer counts.
func (r *Ruleset) Close() error {
	_ = r.conn.Close() // it was only read
	if r.err != nil {
		return fmt.Errorf("read the nftables rules: %w", r.err)
	}
	return nil
}

// Chains returns those that a Service's packets of one family pass on a hook.
func (r *Ruleset) Chains(hook Hook, family model.Family) []Chain {
	var chains []Chain
	for _, chain := range r.hooked {
		sees := chain.Table.Family == unix.NFPROTO_INET || chain.Table.Family == Packet{Family: family}.nfproto()
		if sees && chain.hook == hook {
			chains = append(chains, chain)
		}
	}
	return chains
}

func (r *Ruleset) listChains() {
	dormant := map[Table]bool{}
	for _, reply := range r.query(unix.NFT_MSG_GETTABLE, netlink.Dump, object{}) {
		table := Table{reply.family, reply.text(unix.NFTA_TABLE_NAME)}
		dormant[table] = reply.number(unix.NFTA_TABLE_FLAGS)&unix.NFT_TABLE_F_DORMANT != 0
	}
	for _, reply := range r.query(unix.NFT_MSG_GETCHAIN, netlink.Dump, object{}) {
		hook := reply.nested(unix.NFTA_CHAIN_HOOK)
		chain := Chain{
			Table:      Table{reply.family, reply.text(unix.NFTA_CHAIN_TABLE)},
			Name:       reply.text(unix.NFTA_CHAIN_NAME),
			hook:       Hook(hook.number(unix.NFTA_HOOK_HOOKNUM)),
			policyDrop: reply.number(unix.NFTA_CHAIN_POLICY) == drop,
		}
		afterIPVS := chain.hook == Input && int32(hook.number(unix.NFTA_HOOK_PRIORITY)) > ipvsInputPriority
		filters := hook != nil && reply.text(unix.NFTA_CHAIN_TYPE) != "nat"
		if filters && !afterIPVS && !dormant[chain.Table] {
			r.hooked = append(r.hooked, chain)
		}
	}
}

func (r *Ruleset) rulesOf(chain object) []rule {
	rules, read := r.rules[chain]
	if read {
		return rules
	}
	for _, reply := range r.query(unix.NFT_MSG_GETRULE, netlink.Dump, chain) {
		rules = append(rules, parseRule(reply.attributes))
	}
	r.rules[chain] = rules
	return rules
}

type reply struct {
	family uint8
	attributes
}

// query asks about a chain or a set, or with the zero object about all tables.
// What has been deleted meanwhile reads as empty.
func (r *Ruleset) query(kind int, flags netlink.HeaderFlags, about object) []reply {
	if r.err != nil {
		return nil
	}
	messages, err := r.execute(kind, flags, about)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		r.err = err
	}
	var replies []reply
	for _, message := range messages {
		if len(message.Data) >= headerSize {
			replies = append(replies, reply{message.Data[0], parseAttributes(message.Data[headerSize:])})
		}
	}
	return replies
}

func (r *Ruleset) execute(kind int, flags netlink.HeaderFlags, about object) ([]netlink.Message, error) {
	const attrTable, attrName = 1, 2 // in every such request
	encoder := netlink.NewAttributeEncoder()
	if about != (object{}) {
		encoder.String(attrTable, about.table.Name)
		encoder.String(attrName, about.name)
	}
	body, err := encoder.Encode()
	if err != nil {
		return nil, err
	}
	if err := r.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return nil, err
	}
	return r.conn.Execute(netlink.Message{
		Header: netlink.Header{
			Type:  netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | kind),
			Flags: netlink.Request | flags,
		},
		Data: append([]byte{about.table.Family, unix.NFNETLINK_V0, 0, 0}, body...),
	})
}
