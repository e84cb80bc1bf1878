package kernel

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const established = conntrack.Answered | conntrack.Assured

// Numbers that package nl lacks.
const (
	attrNATDestination = 13
	attrNATPorts       = 3
	attrNATMinPort     = 1
	statusConfirmed    = 1 << 3
)

// addFlows makes entries with a status, each from a client of its own.
func (f *flowTable) addFlows(count int, flow conntrack.Flow) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	noError(f.t, err)
	defer func() { _ = conn.Close() }()
	for range count {
		f.made++
		raw := flow.Frontend.Addr().AsSlice()
		binary.BigEndian.PutUint32(raw, 100<<24|uint32(f.made))
		client, _ := netip.AddrFromSlice(raw)
		attributes, err := encodeFlow(netip.AddrPortFrom(client, 40000), flow)
		noError(f.t, err)
		_, err = conn.Execute(netlink.Message{
			Header: netlink.Header{
				Type:  unix.NFNL_SUBSYS_CTNETLINK<<8 | nl.IPCTNL_MSG_CT_NEW,
				Flags: netlink.Request | netlink.Create | netlink.Acknowledge,
			},
			Data: append([]byte{byte(inetFamily(client)), unix.NFNETLINK_V0, 0, 0}, attributes...),
		})
		noError(f.t, err)
	}
}

func encodeFlow(client netip.AddrPort, flow conntrack.Flow) ([]byte, error) {
	family := model.FamilyOf(client.Addr())
	body := netlink.NewAttributeEncoder()
	body.ByteOrder = binary.BigEndian
	tuple := func(kind uint16, from, to netip.AddrPort) {
		body.Nested(kind, func(tuple *netlink.AttributeEncoder) error {
			tuple.Nested(nl.CTA_TUPLE_IP, func(ip *netlink.AttributeEncoder) error {
				ip.Bytes(model.PerFamily[uint16]{nl.CTA_IP_V4_SRC, nl.CTA_IP_V6_SRC}[family], from.Addr().AsSlice())
				ip.Bytes(model.PerFamily[uint16]{nl.CTA_IP_V4_DST, nl.CTA_IP_V6_DST}[family], to.Addr().AsSlice())
				return nil
			})
			tuple.Nested(nl.CTA_TUPLE_PROTO, func(ports *netlink.AttributeEncoder) error {
				ports.Uint8(nl.CTA_PROTO_NUM, uint8(flow.Frontend.Protocol))
				ports.Uint16(nl.CTA_PROTO_SRC_PORT, from.Port())
				ports.Uint16(nl.CTA_PROTO_DST_PORT, to.Port())
				return nil
			})
			return nil
		})
	}
	tuple(nl.CTA_TUPLE_ORIG, client, flow.Frontend.AddrPort())
	body.Uint32(nl.CTA_TIMEOUT, 3600)
	body.Uint32(nl.CTA_STATUS, uint32(flow.Status&established|statusConfirmed))
	if flow.Status&conntrack.DNAT == 0 {
		tuple(nl.CTA_TUPLE_REPLY, flow.Backend, client)
		return body.Encode()
	}
	// The kernel sets that bit only if it translates the reply itself.
	tuple(nl.CTA_TUPLE_REPLY, flow.Frontend.AddrPort(), client)
	body.Nested(attrNATDestination, func(nat *netlink.AttributeEncoder) error {
		attrMinAddr := model.PerFamily[uint16]{1, 4}[family]
		nat.Bytes(attrMinAddr, flow.Backend.Addr().AsSlice())
		nat.Nested(attrNATPorts, func(ports *netlink.AttributeEncoder) error {
			ports.Uint16(attrNATMinPort, flow.Backend.Port())
			return nil
		})
		return nil
	})
	return body.Encode()
}

func TestSweepReadsTheStatusOfConnections(t *testing.T) {
	for _, addrs := range []struct{ frontend, draining, gone string }{
		{"203.0.113.1:80", "10.244.0.1:8080", "10.244.0.2:8080"},
		{"[2001:db8:f::1]:80", "[fd00:244::1]:8080", "[fd00:244::2]:8080"},
	} {
		for _, protocol := range []model.Protocol{model.TCP, model.SCTP} {
			vip := frontendAt(protocol, addrs.frontend)
			t.Run(vip.String(), func(t *testing.T) {
				table := openFlowTable(t)
				draining := netip.MustParseAddrPort(addrs.draining)
				gone := netip.MustParseAddrPort(addrs.gone)
				// The counts tell which of a backend's entries are left.
				add := func(count int, backend netip.AddrPort, status conntrack.Status) {
					table.addFlows(count, conntrack.Flow{Frontend: vip, Backend: backend, Status: status})
				}
				add(1, draining, conntrack.DNAT)
				add(2, draining, conntrack.DNAT|established)
				add(1, gone, conntrack.DNAT|established)
				add(2, gone, established)
				add(1, vip.AddrPort(), 0)
				add(2, vip.AddrPort(), established)

				noError(t, conntrack.Stale{vip: {Draining: []netip.Addr{draining.Addr()}, Bypassed: true}}.Delete())

				table.holds(2, vip, draining)
				table.holds(2, vip, gone)
				table.holds(2, vip, vip.AddrPort())
			})
		}
	}
}

func TestKernelLeavesOutTheConnectionsThatIPVSCarries(t *testing.T) {
	const (
		entries  = 5000 // of about 200 bytes each, in a dump
		maxBytes = 500 << 10
	)
	vip := frontendAt(model.TCP, "203.0.113.1:80")
	backend := netip.MustParseAddrPort("10.244.0.1:8080")
	openFlowTable(t).addFlows(entries, conntrack.Flow{Frontend: vip, Backend: backend, Status: established})
	before := readMetric("/gc/heap/allocs:bytes")
	noError(t, conntrack.Stale{vip: {Bypassed: true}}.Delete())
	if got := readMetric("/gc/heap/allocs:bytes") - before; got > maxBytes {
		t.Errorf("the sweep allocated %d bytes", got)
	}
}

// BenchmarkSweep times the sweep at the end of a graceful period, in a table of open TCP connections that all stay.
func BenchmarkSweep(b *testing.B) {
	const entries = 200_000
	vip := frontendAt(model.TCP, "203.0.113.1:80")
	backend := netip.MustParseAddrPort("10.244.0.1:8080")
	for _, detoured := range []int{0, entries / 10, entries} {
		b.Run(fmt.Sprint(detoured, " detoured"), func(b *testing.B) {
			table := openFlowTable(b)
			flow := conntrack.Flow{Frontend: vip, Backend: backend, Status: established}
			table.addFlows(entries-detoured, flow)
			flow.Status |= conntrack.DNAT
			table.addFlows(detoured, flow)
			before := cpuTime(b)
			for b.Loop() {
				noError(b, conntrack.Stale{vip: keeping(backend)}.Delete())
			}
			b.ReportMetric(float64((cpuTime(b)-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime counts the kernel's work for this process too.
func cpuTime(t testing.TB) time.Duration {
	var usage unix.Rusage
	noError(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
