package kernel

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const rangesPerFrontend = 100

// sourceRanges returns restricted frontends with count ranges in all, of which the last have changed.
func sourceRanges(count, changed int) []nft.Element {
	var elements []nft.Element
	for i := range count {
		vip := netip.AddrFrom4([4]byte{203, 0, 113, byte(i / rangesPerFrontend)})
		key := model.KeyOf(netip.AddrPortFrom(vip, 80), model.TCP)
		if i%rangesPerFrontend == 0 {
			elements = append(elements, nft.Element{Set: nft.Restricted, Key: key})
		}
		bits := 24
		if i >= count-changed {
			bits = 25
		}
		source := netip.AddrFrom4([4]byte{10, byte(i % rangesPerFrontend), 0, 0})
		elements = append(elements, nft.Element{Set: nft.Admitted, Key: key, Range: netip.PrefixFrom(source, bits)})
	}
	return elements
}

// without returns the elements that others lacks.
func without(elements, others []nft.Element) []nft.Element {
	excluded := map[nft.Element]bool{}
	for _, e := range others {
		excluded[e] = true
	}
	return slices.DeleteFunc(slices.Clone(elements), func(e nft.Element) bool { return excluded[e] })
}

// rangeWrites is how many elements of the source-range sets the kernel says were written.
type rangeWrites struct{ added, removed int }

func countRangeWrites(t *testing.T, write func() error) rangeWrites {
	events, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	noError(t, err)
	defer func() { _ = events.Close() }()
	noError(t, events.SetReadBuffer(64<<20))
	noError(t, events.JoinGroup(unix.NFNLGRP_NFTABLES))
	noError(t, events.SetReadDeadline(time.Now().Add(5*time.Minute)))

	noError(t, write())
	runNft(t, "add table inet last-event; delete table inet last-event")

	// The library's Receive waits for more after an event that is marked as one of several.
	raw, err := events.SyscallConn()
	noError(t, err)
	var writes rangeWrites
	buffer := make([]byte, 64<<10)
	for {
		var size int
		var readErr error
		noError(t, raw.Read(func(fd uintptr) bool {
			size, readErr = unix.Read(int(fd), buffer)
			return !errors.Is(readErr, unix.EAGAIN)
		}))
		noError(t, readErr)
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		noError(t, err)
		for _, message := range messages {
			kind := message.Header.Type & 0xff
			isRange := bytes.Contains(message.Data, []byte("admitted"))
			switch {
			case bytes.Contains(message.Data, []byte("last-event")):
				return writes
			case isRange && kind == unix.NFT_MSG_NEWSETELEM:
				writes.added++
			case isRange && kind == unix.NFT_MSG_DELSETELEM:
				writes.removed++
			}
		}
	}
}

// Removing a range costs the kernel as much as adding thousands, so it is removals that must be few.
func TestSourceRangesAreWrittenWithFewRemovals(t *testing.T) {
	const count = 500
	rules := openRules(t)
	before := sourceRanges(count, 0)
	for _, c := range []struct {
		name  string
		after []nft.Element
		want  rangeWrites
	}{
		{"none changed", before, rangeWrites{}},
		{"three changed", sourceRanges(count, 3), rangeWrites{added: 3, removed: 3}},
		{"most changed", sourceRanges(count, 450), rangeWrites{added: count + 50}}, // those that stay, twice
		{"most removed", sourceRanges(100, 0), rangeWrites{added: 2 * 100}},
	} {
		remove := without(before, c.after)
		add := without(c.after, before)
		for method, write := range map[string]func() error{
			"Replace": func() error { return rules.Replace(t.Context(), ruleSettings, c.after) },
			"Change":  func() error { return rules.Change(remove, add) },
		} {
			t.Run(c.name+"/"+method, func(t *testing.T) {
				noError(t, rules.Replace(t.Context(), ruleSettings, before))
				if got := countRangeWrites(t, write); got != c.want {
					t.Errorf("the writes were %+v, want %+v", got, c.want)
				}
				listsExactly(t, rules, c.after)
			})
		}
	}
}

// tableLines returns what nft shows of the table but for its elements, in an order that a rebuild does not change.
func tableLines(t *testing.T) (sets, chains []string) {
	output, err := exec.Command("nft", "--terse", "list", "table", "inet", "fairlead").Output()
	noError(t, err)
	_, body, _ := strings.Cut(string(output), "\n")
	for block := range strings.SplitSeq(body, "\n\n") {
		if strings.HasPrefix(block, "\tchain") {
			chains = append(chains, block)
		} else {
			sets = append(sets, block)
		}
	}
	slices.Sort(sets)
	return sets, chains
}

func TestRebuildLeavesTheRulesetAsItWas(t *testing.T) {
	rules := openRules(t)
	before, after := sourceRanges(200, 0), sourceRanges(200, 100)
	noError(t, rules.Replace(t.Context(), ruleSettings, before))
	wantSets, wantChains := tableLines(t)
	isUnchanged := func(when string) {
		t.Helper()
		sets, chains := tableLines(t)
		if diff := cmp.Diff(wantSets, sets) + cmp.Diff(wantChains, chains); diff != "" {
			t.Errorf("after %s (-want +got):\n%s", when, diff)
		}
	}

	remove, add := without(before, after), without(after, before)
	missing := nft.Element{Set: nft.Refused, Key: before[0].Key}
	if rules.Change(append(remove, missing), add) == nil {
		t.Fatal("removing a missing element succeeded")
	}
	isUnchanged("a failed rebuild")
	noError(t, rules.Change(remove, add))
	isUnchanged("a rebuild")

	runNft(t, `
		add set inet fairlead admitted4-stand-in { type ipv4_addr; }
		insert rule inet fairlead output ip saddr @admitted4-stand-in drop`)
	noError(t, rules.Replace(t.Context(), ruleSettings, after))
	isUnchanged("a restart in the middle of a rebuild")
}

// firstPacketPasses sends one datagram of a new flow over loopback. The sender learns of a drop at once.
func firstPacketPasses(from netip.Addr, to netip.AddrPort) (bool, error) {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(from, 0)))
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()
	_, err = conn.WriteToUDPAddrPort([]byte("probe"), to)
	if errors.Is(err, unix.EPERM) {
		return false, nil
	}
	return err == nil, err
}

func TestRangesThatStayAdmitThroughoutAndOutsidersNever(t *testing.T) {
	const maxProbes = 1_000_000
	noError(t, exec.Command("ip", "link", "set", "lo", "up").Run())
	openFlowTable(t) // for its flush, since the probes leave entries
	rules := openRules(t)

	frontend := frontendAt(model.UDP, "127.9.0.1:53")
	clients := netip.MustParsePrefix("127.1.0.0/16")
	outsider := netip.MustParseAddr("127.2.0.1")
	probed := []nft.Element{{Set: nft.Restricted, Key: frontend}, {Set: nft.Admitted, Key: frontend, Range: clients}}
	before := slices.Concat(sourceRanges(2000, 0), probed)
	after := slices.Concat(sourceRanges(2000, 1500), probed)
	few := slices.Concat(sourceRanges(2000, 3), probed)
	noError(t, rules.Replace(t.Context(), ruleSettings, before))

	// probeDuring has both send all the time, and once more after the work.
	client := clients.Addr()
	probeDuring := func(work func()) (dropped, leaked int) {
		probe := func() {
			// Only the first packet of a flow meets the rules, so each has another address.
			client = client.Next()
			if !clients.Contains(client) {
				client = clients.Addr()
			}
			clientPasses, clientErr := firstPacketPasses(client, frontend.AddrPort())
			outsiderPasses, outsiderErr := firstPacketPasses(outsider, frontend.AddrPort())
			if err := errors.Join(clientErr, outsiderErr); err != nil {
				t.Error(err)
			}
			if !clientPasses {
				dropped++
			}
			if outsiderPasses {
				leaked++
			}
		}
		var done atomic.Bool
		var probing sync.WaitGroup
		probing.Go(func() {
			for i := 0; i < maxProbes && !done.Load() && !t.Failed(); i++ {
				probe()
			}
		})
		work()
		done.Store(true)
		probing.Wait()
		probe()
		return dropped, leaked
	}

	dropped, leaked := probeDuring(func() {
		for range 3 {
			noError(t, rules.Replace(t.Context(), ruleSettings, after))
			noError(t, rules.Change(without(after, before), without(before, after)))
			noError(t, rules.Replace(t.Context(), ruleSettings, few))
		}
	})
	if dropped > 0 || leaked > 0 {
		t.Errorf("%d packets of admitted clients were dropped, and %d of the outsider passed", dropped, leaked)
	}

	// The controls.
	dropped, _ = probeDuring(func() { noError(t, rules.Change(probed[1:], nil)) })
	if dropped == 0 {
		t.Error("no packet was dropped once the range was gone")
	}
	_, leaked = probeDuring(func() { noError(t, rules.Change(probed[:1], nil)) })
	if leaked == 0 {
		t.Error("no packet of the outsider passed once the restriction was gone")
	}
}

// BenchmarkSourceRanges times each way to rewrite 10,000 source ranges beside a cold load of them.
func BenchmarkSourceRanges(b *testing.B) {
	const count = 10000
	rules := openRules(b)
	loaded := sourceRanges(count, 0)
	restart := func(elements []nft.Element) func() error {
		return func() error { return rules.Replace(b.Context(), ruleSettings, elements) }
	}
	half := without(loaded, sourceRanges(count/2, 0))
	for _, c := range []struct {
		name  string
		write func() error
	}{
		{"restart", restart(loaded)},
		{"restart with 4 changed", restart(sourceRanges(count, 4))},
		{"restart with 100 changed", restart(sourceRanges(count, 100))},
		{"restart with 9000 changed", restart(sourceRanges(count, 9000))},
		{"change that removes 5000", func() error { return rules.Change(half, nil) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			var cold, warm []float64
			for b.Loop() {
				noError(b, rules.Delete())
				cold = append(cold, milliseconds(b, restart(loaded)))
				warm = append(warm, milliseconds(b, c.write))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(cold), "cold-ms")
			b.ReportMetric(median(warm), "rewrite-ms")
			b.ReportMetric(median(warm)/median(cold), "rewrite/cold")
		})
	}
}

func milliseconds(b *testing.B, work func() error) float64 {
	start := time.Now()
	noError(b, work())
	return time.Since(start).Seconds() * 1000
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
