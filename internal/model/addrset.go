package model

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
)

// AddrSet is a set of addresses, as a bitmap for each block of 256. Its key is the block's first address.
// VIPs come from pools, so any subset of them is small both in memory and as text.
type AddrSet map[netip.Addr]AddrBitmap

// AddrBitmap has a bit for each value of an address's last byte. The highest bit of the first byte is for 0.
type AddrBitmap [32]byte

// SplitAddr returns an address's block, and its place there.
func SplitAddr(addr netip.Addr) (block netip.Addr, offset uint8) {
	return withLastByte(addr, 0), addr.As16()[15]
}

func withLastByte(addr netip.Addr, last uint8) netip.Addr {
	bytes := addr.As16()
	bytes[15] = last
	return netip.AddrFrom16(bytes).Unmap()
}

func (b *AddrBitmap) add(offset uint8) { b[offset/8] |= 0x80 >> (offset % 8) }

func (b AddrBitmap) has(offset uint8) bool { return b[offset/8]&(0x80>>(offset%8)) != 0 }

// Offsets yields those whose bits are set, in order.
func (b AddrBitmap) Offsets() iter.Seq[uint8] {
	return func(yield func(uint8) bool) {
		for i, rest := range b {
			for rest != 0 {
				bit := bits.LeadingZeros8(rest)
				if !yield(uint8(8*i + bit)) {
					return
				}
				rest &^= 0x80 >> bit
			}
		}
	}
}

// Add puts an address in the set.
func (s AddrSet) Add(addr netip.Addr) {
	block, offset := SplitAddr(addr)
	bitmap := s[block]
	bitmap.add(offset)
	s[block] = bitmap
}

// Has reports whether an address is in the set.
func (s AddrSet) Has(addr netip.Addr) bool {
	block, offset := SplitAddr(addr)
	return s[block].has(offset)
}

// Len counts the addresses.
func (s AddrSet) Len() int {
	count := 0
	for _, bitmap := range s {
		for _, part := range bitmap {
			count += bits.OnesCount8(part)
		}
	}
	return count
}

// All yields the addresses in order.
func (s AddrSet) All() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for _, block := range s.sortedBlocks() {
			for offset := range s[block].Offsets() {
				if !yield(withLastByte(block, offset)) {
					return
				}
			}
		}
	}
}

func (s AddrSet) sortedBlocks() []netip.Addr {
	return slices.SortedFunc(maps.Keys(s), netip.Addr.Compare)
}

// Texts returns one for each block: its addresses and ranges with commas between them or, where that is
// longer, its prefix, a space, and its bitmap in base64.
func (s AddrSet) Texts() []string {
	var texts []string
	for _, block := range s.sortedBlocks() {
		bitmap := s[block]
		packed := fmt.Sprintf("%s %s", blockPrefix(block), base64.RawStdEncoding.EncodeToString(bitmap[:]))
		text := rangesText(block, bitmap)
		if len(text) > len(packed) {
			text = packed
		}
		texts = append(texts, text)
	}
	return texts
}

func blockPrefix(block netip.Addr) netip.Prefix { return netip.PrefixFrom(block, block.BitLen()-8) }

func rangesText(block netip.Addr, bitmap AddrBitmap) string {
	var text []byte
	for offset := range bitmap.Offsets() {
		starts := offset == 0 || !bitmap.has(offset-1)
		ends := offset == 255 || !bitmap.has(offset+1)
		switch {
		case starts:
			text = withLastByte(block, offset).AppendTo(append(text, ','))
		case ends:
			text = withLastByte(block, offset).AppendTo(append(text, '-'))
		}
	}
	return strings.TrimPrefix(string(text), ",")
}

// ParseAddrSet reads what [AddrSet.Texts] returns.
func ParseAddrSet(texts []string) (AddrSet, error) {
	set := make(AddrSet, len(texts))
	for _, text := range texts {
		add := set.addRanges
		if strings.Contains(text, "/") {
			add = set.addBitmap
		}
		if err := add(text); err != nil {
			return nil, fmt.Errorf("%s: %w", Quote(text), err)
		}
	}
	return set, nil
}

func (s AddrSet) addBitmap(text string) error {
	prefixText, bitmapText, _ := strings.Cut(text, " ")
	prefix, prefixErr := netip.ParsePrefix(prefixText)
	bitmap, bitmapErr := base64.RawStdEncoding.DecodeString(bitmapText)
	block, _ := SplitAddr(prefix.Addr())
	if prefixErr != nil || bitmapErr != nil || prefix != blockPrefix(block) || len(bitmap) != len(AddrBitmap{}) {
		return errors.New("it is not a prefix of 256 addresses with a bitmap of 32 bytes")
	}
	for offset := range AddrBitmap(bitmap).Offsets() {
		s.Add(withLastByte(block, offset))
	}
	return nil
}

func (s AddrSet) addRanges(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		firstText, lastText, isRange := strings.Cut(item, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := netip.ParseAddr(firstText)
		last, lastErr := netip.ParseAddr(lastText)
		block, from := SplitAddr(first)
		lastBlock, to := SplitAddr(last)
		if firstErr != nil || lastErr != nil || block != lastBlock || to < from {
			return errors.New("it is neither an address nor a range within a block of 256")
		}
		bitmap := s[block]
		for offset := int(from); offset <= int(to); offset++ {
			bitmap.add(uint8(offset))
		}
		s[block] = bitmap
	}
	return nil
}
