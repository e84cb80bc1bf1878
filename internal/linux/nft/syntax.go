package nft

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The parts that rules are made of. Each holds data, never nft's words, which only its text method knows.
// What the kernel gets in their place is in expressions.go.

type chain struct {
	name  chainName
	base  *baseChain // nil for a chain that only other rules lead to
	rules []rule
}

type chainName string

type baseChain struct {
	kind     chainKind
	hook     hook
	priority int
}

// chainKind is the kernel's name for a type of chain.
type chainKind string

const (
	filterChain chainKind = "filter"
	natChain    chainKind = "nat"
	routeChain  chainKind = "route" // a packet whose address it changes is routed again
)

type hook uint32

const (
	hookPrerouting  hook = unix.NF_INET_PRE_ROUTING
	hookInput       hook = unix.NF_INET_LOCAL_IN
	hookOutput      hook = unix.NF_INET_LOCAL_OUT
	hookPostrouting hook = unix.NF_INET_POST_ROUTING
)

func (h hook) text() string {
	return [...]string{
		hookPrerouting:  "prerouting",
		hookInput:       "input",
		hookOutput:      "output",
		hookPostrouting: "postrouting",
	}[h]
}

// rule is matches, and then a statement or a verdict.
type rule []part

func (r rule) text() string { return join(r, part.text, " ") }

// part is a match, a statement or a verdict.
type part interface {
	text() string
	encode(*encoder)
}

// selector is a value of a packet or of its connection.
type selector interface {
	text() string
	dataType() dataType
	load(e *encoder, register uint32)
}

// tuple is selectors, concatenated to be looked up in a set.
type tuple []selector

func (t tuple) text() string { return join(t, selector.text, " . ") }

// Selectors.
type (
	sourceAddr       struct{ family model.Family }
	destAddr         struct{ family model.Family }
	destPort         struct{}
	originalDestAddr struct{ family model.Family }
	originalDestPort struct{}
	replySourceAddr  struct{ family model.Family }
	replySourcePort  struct{}
	// transportProtocol is found behind any extension headers, and headerProtocol is what the IP header says.
	transportProtocol struct{}
	headerProtocol    struct{ family model.Family }
)

func (s sourceAddr) text() string       { return ipText(s.family) + " saddr" }
func (s destAddr) text() string         { return ipText(s.family) + " daddr" }
func (destPort) text() string           { return "th dport" }
func (s originalDestAddr) text() string { return "ct original " + ipText(s.family) + " daddr" }
func (originalDestPort) text() string   { return "ct original proto-dst" }
func (s replySourceAddr) text() string  { return "ct reply " + ipText(s.family) + " saddr" }
func (replySourcePort) text() string    { return "ct reply proto-src" }
func (transportProtocol) text() string  { return "meta l4proto" }
func (s headerProtocol) text() string {
	return model.PerFamily[string]{"ip protocol", "ip6 nexthdr"}[s.family]
}

func (s sourceAddr) dataType() dataType       { return addrTypes[s.family] }
func (s destAddr) dataType() dataType         { return addrTypes[s.family] }
func (destPort) dataType() dataType           { return portType }
func (s originalDestAddr) dataType() dataType { return addrTypes[s.family] }
func (originalDestPort) dataType() dataType   { return portType }
func (s replySourceAddr) dataType() dataType  { return addrTypes[s.family] }
func (replySourcePort) dataType() dataType    { return portType }
func (transportProtocol) dataType() dataType  { return protocolType }
func (headerProtocol) dataType() dataType     { return protocolType }

// Matches.
type (
	lookup struct {
		key     tuple
		set     familySet
		negated bool
	}
	sourceIn struct {
		family   model.Family
		prefixes model.Prefixes
		negated  bool
	}
	inputLinkIs struct {
		name    string // or the start of names, followed by "*"
		negated bool
	}
	protocolIs struct{ protocol model.Protocol }
	protocolIn struct{ protocols []model.Protocol }
	icmpTypeIn struct {
		family model.Family
		types  []icmpType
	}
	familyIs           struct{ family model.Family }
	destIs             struct{ addr netip.Addr }
	longerThan         struct{ bytes uint32 }
	outputLinkIs       struct{ index int }
	inputIsNotLoopback struct{}
	destIsLocal        struct{}
	isOriginal         struct{}
	hasNoDNAT          struct{}
	outputIsLoopback   struct{}
	sourceIsLocal      struct{}
	stateIsInvalid     struct{}
	isReply            struct{}
)

func (m lookup) text() string { return m.key.text() + operatorText(m.negated) + "@" + m.set.name() }

func (m sourceIn) text() string {
	return sourceAddr{m.family}.text() + operatorText(m.negated) + listText(m.prefixes, netip.Prefix.String)
}

func (m inputLinkIs) text() string { return "iifname" + operatorText(m.negated) + `"` + m.name + `"` }
func (m protocolIs) text() string  { return transportProtocol{}.text() + " " + m.protocol.String() }

func (m protocolIn) text() string {
	return transportProtocol{}.text() + " " + listText(m.protocols, model.Protocol.String)
}

func (m icmpTypeIn) text() string {
	return model.PerFamily[string]{"icmp", "icmpv6"}[m.family] + " type " + listText(m.types, icmpType.text)
}

func (m familyIs) text() string         { return "meta nfproto " + strings.ToLower(m.family.String()) }
func (m destIs) text() string           { return destAddr{model.FamilyOf(m.addr)}.text() + " " + m.addr.String() }
func (m longerThan) text() string       { return fmt.Sprint("meta length > ", m.bytes) }
func (m outputLinkIs) text() string     { return fmt.Sprint("oif ", m.index) }
func (inputIsNotLoopback) text() string { return `iif != "lo"` }
func (destIsLocal) text() string        { return "fib daddr type local" }
func (isOriginal) text() string         { return "ct direction original" }
func (hasNoDNAT) text() string          { return "ct status & dnat == 0" }
func (outputIsLoopback) text() string   { return `oif "lo"` }
func (sourceIsLocal) text() string      { return "fib saddr type local" }
func (stateIsInvalid) text() string     { return "ct state invalid" }
func (isReply) text() string            { return "ct direction reply" }

// icmpType is a kind of message, whose number differs between the families.
type icmpType uint8

const (
	destinationUnreachable icmpType = iota
	packetTooBig
	timeExceeded
	parameterProblem
	echoRequest
)

func (t icmpType) text() string {
	return [...]string{
		destinationUnreachable: "destination-unreachable",
		packetTooBig:           "packet-too-big",
		timeExceeded:           "time-exceeded",
		parameterProblem:       "parameter-problem",
		echoRequest:            "echo-request",
	}[t]
}

// Statements.
type (
	// dnatToSelf changes nothing, but ends NAT for the connection.
	dnatToSelf struct{ family model.Family }
	// dnatByMap does nothing if the map lacks the key.
	dnatByMap struct {
		key     tuple
		targets familySet
	}
	// snat and masquerade pick each source port at random.
	snat struct {
		addr  netip.Addr
		ports model.PortRange
	}
	masquerade      struct{ ports model.PortRange }
	rejectWithReset struct{}
	rejectWithICMP  struct{}
)

func (s dnatToSelf) text() string {
	return fmt.Sprintf("dnat %s to %s", ipText(s.family), destAddr(s).text())
}

func (s dnatByMap) text() string {
	return fmt.Sprintf("dnat %s to %s map @%s", ipText(s.targets.family), s.key.text(), s.targets.name())
}

func (s snat) text() string {
	to := netip.AddrPortFrom(s.addr, s.ports.First)
	return fmt.Sprintf("snat %s to %s-%d fully-random", ipText(model.FamilyOf(s.addr)), to, s.ports.Last)
}

func (s masquerade) text() string    { return fmt.Sprintf("masquerade to :%s fully-random", s.ports) }
func (rejectWithReset) text() string { return "reject with tcp reset" }
func (rejectWithICMP) text() string  { return "reject" }

// Verdicts.
type (
	accept struct{}
	drop   struct{}
	jump   struct{ chain chainName }
	goTo   struct{ chain chainName }
)

func (accept) text() string { return "accept" }
func (drop) text() string   { return "drop" }
func (v jump) text() string { return "jump " + string(v.chain) }
func (v goTo) text() string { return "goto " + string(v.chain) }

func ipText(family model.Family) string { return model.PerFamily[string]{"ip", "ip6"}[family] }

func operatorText(negated bool) string {
	if negated {
		return " != "
	}
	return " "
}

func listText[T any](items []T, text func(T) string) string {
	return "{ " + join(items, text, ", ") + " }"
}

func join[T any](items []T, text func(T) string, separator string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = text(item)
	}
	return strings.Join(words, separator)
}
