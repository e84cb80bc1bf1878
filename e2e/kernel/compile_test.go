package kernel

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// kindsOfSettings has each way in which a setting can be encoded.
func kindsOfSettings() map[string]nft.Settings {
	pods := func(link string, cidrs ...string) nft.Settings {
		settings := ruleSettings
		settings.PodLink = link
		for _, cidr := range cidrs {
			settings.PodCIDRs = append(settings.PodCIDRs, netip.MustParsePrefix(cidr))
		}
		return settings
	}
	unusual := pods("", "10.1.0.1/32", "::/0")
	unusual.Staging = true
	unusual.NodePorts = model.PortRange{First: 30000, Last: 40000}
	masqueradeAll := pods("")
	masqueradeAll.MasqueradeAll = true
	floating := pods("")
	floating.IPv6Source = model.FixedSource{Addr: netip.MustParseAddr("2001:db8::11"), ExceptLinks: []int{1}}
	handBack := pods("", "0.0.0.0/8", "10.0.0.1/32", "fd00::/48", "ff00::/8")
	handBack.HandBack = true
	return map[string]nft.Settings{
		"hand-back":               handBack,
		"a floating VIP":          floating,
		"masquerade all":          masqueradeAll,
		"staging":                 unusual,
		"whole bytes and a link":  pods("fifteen-letters", "10.1.0.0/16"),
		"odd bits and a wildcard": pods("cali*", "fd00::/57"),
		"several ranges":          pods("", "10.1.0.0/16", "10.2.0.0/16", "10.4.0.0/15", "fd00::/48", "fd02::/64"),
		"the ends of the space":   pods("", "0.0.0.0/8", "10.0.0.1/32", "fd00::/48", "ff00::/8"),
	}
}

// someOfEachKind returns elements of every shape, in both families.
func someOfEachKind() []nft.Element {
	var elements []nft.Element
	for _, c := range []struct{ frontend, target, clients string }{
		{"192.0.2.1:80", "10.96.0.1:8080", "10.0.0.0/8"},
		{"[2001:db8::1]:80", "[fd00:96::1]:8080", "fd00::/57"},
	} {
		key := frontendAt(model.TCP, c.frontend)
		elements = append(elements,
			nft.Guard(key.Addr()),
			nft.Element{Set: nft.Cluster, Key: key},
			nft.Element{Set: nft.Admitted, Key: key, Range: netip.MustParsePrefix(c.clients)},
			nft.Element{Set: nft.Vias, Key: key, Target: netip.AddrPortFrom(key.Addr().Next(), 0)},
			nft.Element{Set: nft.Detours, Key: key, Target: netip.MustParseAddrPort(c.target)})
	}
	return elements
}

// compile has nft make the table anew from the documented rules.
func (p nftProgram) compile(t *testing.T, rules *nft.Linux, settings nft.Settings) {
	script, err := nft.Script(settings, someOfEachKind())
	noError(t, err)
	noError(t, rules.Delete())
	p.run(t, script)
}

func TestTableIsWhatNftCompilesFromTheDocumentedRules(t *testing.T) {
	for name, settings := range kindsOfSettings() {
		t.Run(name, func(t *testing.T) {
			rules := openRules(t)
			noError(t, rules.Replace(t.Context(), settings, someOfEachKind()))
			ours := dumpTable(t)
			for _, program := range nftPrograms() {
				program.compile(t, rules, settings)
				theirs := dumpTable(t)
				if program == oldNft {
					theirs = withNewUDPChecksum(theirs)
				}
				if diff := cmp.Diff(theirs, ours); diff != "" {
					t.Errorf("(-%s +ours):\n%s", program, diff)
				}
			}
		})
	}
}

// withNewUDPChecksum covers the one statement that the two versions compile differently: the write of a UDP port.
// 1.0.6 names the checksum's type and offset, and 1.1.3 sets a flag.
func withNewUDPChecksum(lines []string) []string {
	checksum := func(kind, offset, flags uint32) string {
		encoder := netlink.NewAttributeEncoder()
		encoder.ByteOrder = binary.BigEndian
		encoder.Uint32(unix.NFTA_PAYLOAD_CSUM_TYPE, kind)
		encoder.Uint32(unix.NFTA_PAYLOAD_CSUM_OFFSET, offset)
		encoder.Uint32(unix.NFTA_PAYLOAD_CSUM_FLAGS, flags)
		data, _ := encoder.Encode() // numbers always fit
		return strings.Trim(fmt.Sprintf("%+q", data), `"`)
	}
	old := checksum(unix.NFT_PAYLOAD_CSUM_INET, 6, 0)
	next := checksum(unix.NFT_PAYLOAD_CSUM_NONE, 0, unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR)
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, old, next)
	}
	return lines
}

// Our sets have fewer of the notes that nft reads in order to list them. These settings give every kind of set.
func TestTableIsListedByEachNftAsItsOwnWouldBe(t *testing.T) {
	settings := kindsOfSettings()["hand-back"]
	for _, program := range nftPrograms() {
		rules := openRules(t)
		noError(t, rules.Replace(t.Context(), settings, someOfEachKind()))
		ours := program.listTimeless(t)
		program.compile(t, rules, settings)
		if diff := cmp.Diff(program.listTimeless(t), ours); diff != "" {
			t.Errorf("(-%s +ours):\n%s", program, diff)
		}
	}
}

var timeLeft = regexp.MustCompile(` expires \w+`)

// listTimeless lists the ruleset without the time that its elements have left.
func (p nftProgram) listTimeless(t *testing.T) string {
	return timeLeft.ReplaceAllString(p.run(t, "list ruleset"), "")
}

// dumpTable returns the kernel's own account of the table's chains, rules, sets and elements, as lines.
// It lacks only what does not affect a packet: handles, nft's notes, and the size that nft expects of a set;
// and the time that an element has left.
func dumpTable(t *testing.T) []string {
	const attrSetHandle = 16
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	noError(t, err)
	defer func() { _ = conn.Close() }()
	table := netlink.Attribute{Type: unix.NFTA_TABLE_NAME, Data: []byte("fairlead\x00")}

	var lines []string
	for _, chain := range dump(t, conn, unix.NFT_MSG_GETCHAIN, table) {
		lines = append(lines, "chain"+describe(chain, unix.NFTA_CHAIN_HANDLE))
	}
	for _, rule := range dump(t, conn, unix.NFT_MSG_GETRULE, table) {
		lines = append(lines, "rule"+describe(rule,
			unix.NFTA_RULE_HANDLE, unix.NFTA_RULE_POSITION, unix.NFTA_RULE_EXPRESSIONS))
		for _, expression := range nested(t, rule, unix.NFTA_RULE_EXPRESSIONS) {
			lines = append(lines, "  expression"+describe(parse(t, expression.Data)))
		}
	}
	for _, set := range dump(t, conn, unix.NFT_MSG_GETSET, table) {
		lines = append(lines, "set"+describe(set, attrSetHandle, unix.NFTA_SET_USERDATA, unix.NFTA_SET_DESC)+
			" with"+describe(nested(t, set, unix.NFTA_SET_DESC), unix.NFTA_SET_DESC_SIZE))
		var elements []string
		for _, part := range dump(t, conn, unix.NFT_MSG_GETSETELEM, table, find(set, unix.NFTA_SET_NAME)) {
			for _, element := range nested(t, part, unix.NFTA_SET_ELEM_LIST_ELEMENTS) {
				elements = append(elements, "  element"+
					describe(parse(t, element.Data), unix.NFTA_SET_ELEM_USERDATA, unix.NFTA_SET_ELEM_EXPIRATION))
			}
		}
		slices.Sort(elements)
		lines = append(lines, elements...)
	}
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, `"lookup\x00"`) }) {
		t.Fatalf("the dump has no rules:\n%s", strings.Join(lines, "\n"))
	}
	return lines
}

func dump(t *testing.T, conn *netlink.Conn, kind int, filter ...netlink.Attribute) [][]netlink.Attribute {
	header := []byte{unix.NFPROTO_INET, unix.NFNETLINK_V0, 0, 0}
	body, err := netlink.MarshalAttributes(filter)
	noError(t, err)
	replies, err := conn.Execute(netlink.Message{
		Header: netlink.Header{
			Type:  netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | kind),
			Flags: netlink.Request | netlink.Dump,
		},
		Data: slices.Concat(header, body),
	})
	noError(t, err)
	var objects [][]netlink.Attribute
	for _, reply := range replies {
		objects = append(objects, parse(t, reply.Data[len(header):]))
	}
	return objects
}

func parse(t *testing.T, data []byte) []netlink.Attribute {
	attributes, err := netlink.UnmarshalAttributes(data)
	noError(t, err)
	return attributes
}

func find(attributes []netlink.Attribute, kind uint16) netlink.Attribute {
	for _, a := range attributes {
		if a.Type&^netlink.Nested == kind {
			return a
		}
	}
	return netlink.Attribute{}
}

func nested(t *testing.T, attributes []netlink.Attribute, kind uint16) []netlink.Attribute {
	return parse(t, find(attributes, kind).Data)
}

func describe(attributes []netlink.Attribute, except ...uint16) string {
	var text strings.Builder
	for _, a := range attributes {
		if !slices.Contains(except, a.Type&^netlink.Nested) {
			fmt.Fprintf(&text, " %d=%+q", a.Type, a.Data)
		}
	}
	return text.String()
}
