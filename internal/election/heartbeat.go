package election

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// A heartbeat is a header, the node's name after its length, and one page of the member's claims.
//
// A page lists addresses in order, each in its 16-byte form. An entry starts with one byte: the bit for "keeps",
// three for the claim, and four for how many leading bytes are as in the entry before. The other bytes follow.
// So the addresses of a pool take two bytes each.
const (
	format = 1
	// maxPageSize leaves room for the longest name in a frame of 1,232 bytes.
	// The 255 pages that a header can count hold [model.MaxLayer2VIPs] entries of any size.
	maxPageSize = 800
	addrSize    = 16

	keepsBit   = 0x80
	claimShift = 4
	sharedMask = 0x0f
)

type flags uint8

const (
	alone      flags = 1 << iota // it hears no other member
	asking                       // it lacks some member's pages
	restarting                   // its agent stops, and another will follow
	leaving                      // its VIPs are free
)

// header is laid out as on the wire, in network byte order.
type header struct {
	Format        uint8
	Flags         flags
	MAC           model.MAC
	Incarnation   uint64
	Sequence      uint64
	Version       uint32 // of the claims
	Page, Pages   uint8
	TimeoutMillis uint32
	RestartMillis uint32
	ProbeIPv4     [4]byte  // zero for none
	ProbeIPv6     [16]byte // the same
}

// edition tells one set of a member's claims from all its others.
type edition struct {
	incarnation uint64
	version     uint32
}

func (e edition) next() edition { return edition{e.incarnation, e.version + 1} }

func (h header) edition() edition { return edition{h.Incarnation, h.Version} }

func (h *header) setTimers(timers model.Layer2Timers) {
	h.TimeoutMillis = uint32(timers.Timeout.Milliseconds())
	h.RestartMillis = uint32(timers.RestartTime.Milliseconds())
}

func (h header) timers() model.Layer2Timers {
	return model.Layer2Timers{
		Timeout:     time.Duration(h.TimeoutMillis) * time.Millisecond,
		RestartTime: time.Duration(h.RestartMillis) * time.Millisecond,
	}
}

func (h *header) setProbeAddrs(addrs model.PerFamily[netip.Addr]) {
	copy(h.ProbeIPv4[:], addrs[model.IPv4].AsSlice())
	copy(h.ProbeIPv6[:], addrs[model.IPv6].AsSlice())
}

func (h header) probeAddrs() model.PerFamily[netip.Addr] {
	addrs := model.PerFamily[netip.Addr]{netip.AddrFrom4(h.ProbeIPv4), netip.AddrFrom16(h.ProbeIPv6)}
	for family, addr := range addrs {
		if addr.IsUnspecified() {
			addrs[family] = netip.Addr{}
		}
	}
	return addrs
}

type heartbeat struct {
	header
	node string
	page []byte
}

func (b heartbeat) member() Member { return Member{Node: b.node, MAC: b.MAC} }

func (b heartbeat) encode() []byte {
	payload, _ := binary.Append(nil, binary.BigEndian, b.header) // it fails only for a type of no fixed size
	payload = append(payload, uint8(len(b.node)))
	payload = append(payload, b.node...)
	return append(payload, b.page...)
}

func decodeHeartbeat(payload []byte) (heartbeat, bool) {
	var beat heartbeat
	size, err := binary.Decode(payload, binary.BigEndian, &beat.header)
	rest := payload[size:]
	if err != nil || len(rest) == 0 || len(rest) <= int(rest[0]) {
		return heartbeat{}, false
	}
	nameEnd := 1 + int(rest[0])
	beat.node = string(rest[1:nameEnd])
	beat.page = rest[nameEnd:]
	return beat, beat.Format == format && beat.Page < beat.Pages && beat.TimeoutMillis >= intervalsPerTimeout
}

// encodePages returns at least one page.
func encodePages(claims map[netip.Addr]claim, kept map[netip.Addr]bool) [][]byte {
	var pages [][]byte
	var page []byte
	var previous [addrSize]byte
	for _, vip := range slices.SortedFunc(maps.Keys(claims), netip.Addr.Compare) {
		if len(page)+1+addrSize > maxPageSize {
			pages = append(pages, page)
			page = nil
			previous = [addrSize]byte{}
		}
		addr := vip.As16()
		shared := 0
		for shared < addrSize-1 && addr[shared] == previous[shared] {
			shared++
		}
		first := uint8(claims[vip])<<claimShift | uint8(shared)
		if kept[vip] {
			first |= keepsBit
		}
		page = append(page, first)
		page = append(page, addr[shared:]...)
		previous = addr
	}
	return append(pages, page)
}

// decodePage adds a page's entries to the others, and reports whether they were all well formed.
func decodePage(page []byte, entries map[netip.Addr]entry) bool {
	var addr [addrSize]byte
	for len(page) > 0 {
		said := entry{claim: claim((page[0] &^ keepsBit) >> claimShift), keeps: page[0]&keepsBit != 0}
		shared := int(page[0] & sharedMask)
		size := 1 + addrSize - shared
		if said.claim == unknown || said.claim > owning || len(page) < size {
			return false
		}
		copy(addr[shared:], page[1:size])
		entries[netip.AddrFrom16(addr).Unmap()] = said
		page = page[size:]
	}
	return true
}

// assembly collects the pages of one edition, in any order.
type assembly struct {
	edition edition
	pages   map[uint8]struct{}
	entries map[netip.Addr]entry
}

// add returns the entries once the last page has come.
func (a *assembly) add(beat heartbeat) (entries map[netip.Addr]entry, complete bool) {
	if a.entries == nil || a.edition != beat.edition() {
		*a = assembly{edition: beat.edition(), pages: map[uint8]struct{}{}, entries: map[netip.Addr]entry{}}
	}
	if !decodePage(beat.page, a.entries) {
		*a = assembly{}
		return nil, false
	}
	a.pages[beat.Page] = struct{}{}
	if len(a.pages) < int(beat.Pages) {
		return nil, false
	}
	entries = a.entries
	*a = assembly{}
	return entries, true
}
