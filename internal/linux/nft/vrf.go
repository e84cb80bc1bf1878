package nft

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// vrfTableName is a table of its own, since it changes with the BGP peers and not with the Services.
const vrfTableName = tableName + "-vrf"

// VRFMarkMask is the bits of a mark that name a VRF. Calico, kube-proxy and the portmap plugin use higher ones.
const VRFMarkMask uint32 = 0xfff

// MarkedVRF is a VRF whose incoming connections have a mark put on their replies, for a routing rule to match.
type MarkedVRF struct {
	Name string
	Mark uint32
}

// chains are named after all that their rules depend on, so that the next agent can tell what they do.
func (v MarkedVRF) chains() []chain {
	const manglePriority = -150 // after conntrack, and ahead of the routing decision
	suffix := chainName(fmt.Sprintf("-%x-%s", v.Mark, v.Name))
	markConnection := rule{inputLinkIs{name: v.Name}, isOriginal{}, setConnectionMark{v.Mark}}
	markReply := rule{isReply{}, connectionMarkIs{v.Mark}, setPacketMark{v.Mark}}
	incoming := []rule{markConnection, markReply}
	return []chain{
		{"prerouting" + suffix, &baseChain{filterChain, hookPrerouting, manglePriority}, incoming},
		{"output" + suffix, &baseChain{routeChain, hookOutput, manglePriority}, []rule{markReply}},
	}
}

func parseVRFChain(name chainName) (MarkedVRF, bool) {
	suffix, isFirst := strings.CutPrefix(string(name), "prerouting-")
	markText, vrf, _ := strings.Cut(suffix, "-")
	mark, err := strconv.ParseUint(markText, 16, 32)
	return MarkedVRF{Name: vrf, Mark: uint32(mark)}, isFirst && err == nil
}

// MarkVRFs replaces the table in one transaction, or removes it.
func MarkVRFs(vrfs []MarkedVRF) error {
	commands := removeTable()
	if len(vrfs) > 0 {
		commands = append(commands, addTable())
	}
	for _, vrf := range vrfs {
		for _, c := range vrf.chains() {
			commands = append(commands, addChain(c))
			for _, r := range c.rules {
				added, err := addRule(c.name, r, new(uint32))
				if err != nil {
					return err
				}
				commands = append(commands, added)
			}
		}
	}
	s, err := openSocket()
	if err != nil {
		return err
	}
	defer s.close()
	return commands.run(func(requests ...netlink.Message) error {
		for i, request := range requests {
			requests[i] = inTable(vrfTableName, request)
		}
		return s.commit(requests...)
	})
}

// MarkedVRFs returns those that have all their rules, sorted by name.
func MarkedVRFs() ([]MarkedVRF, error) {
	s, err := openSocket()
	if err != nil {
		return nil, err
	}
	defer s.close()
	rules, err := readStable(s, func() ([]attributes, error) {
		return s.query(inTable(vrfTableName, tableRequest(unix.NFT_MSG_GETRULE, netlink.Dump, nil)))
	})
	if err != nil {
		return nil, fmt.Errorf("list the nftables rules for VRFs: %w", err)
	}
	counts := map[chainName]int{}
	for _, r := range rules {
		counts[chainName(r.GetString(unix.NFTA_RULE_CHAIN))]++
	}
	var vrfs []MarkedVRF
	for name := range counts {
		vrf, ok := parseVRFChain(name)
		if ok && !slices.ContainsFunc(vrf.chains(), func(c chain) bool { return counts[c.name] != len(c.rules) }) {
			vrfs = append(vrfs, vrf)
		}
	}
	slices.SortFunc(vrfs, func(a, b MarkedVRF) int { return cmp.Compare(a.Name, b.Name) })
	return vrfs, nil
}

// These match and set the bits of [VRFMarkMask] alone.
type (
	connectionMarkIs  struct{ mark uint32 }
	setConnectionMark struct{ mark uint32 }
	setPacketMark     struct{ mark uint32 }
)

func (m connectionMarkIs) text() string {
	return fmt.Sprintf("ct mark & %#x == %#x", VRFMarkMask, m.mark)
}

func (s setConnectionMark) text() string {
	return fmt.Sprintf("ct mark set ct mark & %#x ^ %#x", ^VRFMarkMask, s.mark)
}

func (s setPacketMark) text() string {
	return fmt.Sprintf("meta mark set meta mark & %#x ^ %#x", ^VRFMarkMask, s.mark)
}

func (m connectionMarkIs) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeyMARK, Register: firstRegister})
	e.mask(hostOrder(VRFMarkMask))
	e.equals(hostOrder(m.mark))
}

func (s setConnectionMark) encode(e *encoder) {
	e.add(&expr.Ct{Key: expr.CtKeyMARK, Register: firstRegister})
	e.add(replaceMarkBits(s.mark))
	e.add(&expr.Ct{Key: expr.CtKeyMARK, Register: firstRegister, SourceRegister: true})
}

func (s setPacketMark) encode(e *encoder) {
	e.loadMeta(expr.MetaKeyMARK, firstRegister)
	e.add(replaceMarkBits(s.mark))
	e.add(&expr.Meta{Key: expr.MetaKeyMARK, Register: firstRegister, SourceRegister: true})
}

func replaceMarkBits(mark uint32) *expr.Bitwise {
	return &expr.Bitwise{
		SourceRegister: firstRegister,
		DestRegister:   firstRegister,
		Len:            registerSize,
		Mask:           hostOrder(^VRFMarkMask),
		Xor:            hostOrder(mark),
	}
}
