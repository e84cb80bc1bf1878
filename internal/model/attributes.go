package model

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MaxCommunities is the limit for a Service and for a peer. An UPDATE must fit in 4,096 bytes.
const MaxCommunities = 64

// Community is a BGP community. A standard one uses two parts of 16 bits, a large one three of 32.
type Community struct {
	Large bool
	Parts [3]uint32
}

var wellKnown = map[string]uint32{
	"graceful-shutdown":   0,
	"blackhole":           666,
	"no-export":           0xff01,
	"no-advertise":        0xff02,
	"no-export-subconfed": 0xff03,
	"no-peer":             0xff04,
}

// ParseCommunity reads 65000:7, 65000:1:2 or a well-known name, whatever its case and padding.
func ParseCommunity(text string) (Community, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if value, ok := wellKnown[strings.ReplaceAll(text, "_", "-")]; ok {
		return Community{Parts: [3]uint32{math.MaxUint16, value}}, nil
	}
	bad := errors.New("give two numbers up to 65535 as in 65000:7, three as in 65000:1:2, or a name such as no-export")
	fields := strings.Split(strings.TrimPrefix(text, "large:"), ":")
	if len(fields) != 2 && len(fields) != 3 {
		return Community{}, bad
	}
	c := Community{Large: len(fields) == 3}
	for i, field := range fields {
		part, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32)
		if err != nil || !c.Large && part > math.MaxUint16 {
			return Community{}, bad
		}
		c.Parts[i] = uint32(part)
	}
	return c, nil
}

// Optional is a value that may be absent.
type Optional[T comparable] struct {
	Value T
	Set   bool
}

// Some returns an Optional that is set.
func Some[T comparable](value T) Optional[T] { return Optional[T]{value, true} }

// Attributes are what a route carries besides its prefix and next hop.
type Attributes struct {
	Communities     []Community
	LocalPreference Optional[uint32]
	MED             Optional[uint32]
	Prepend         uint8 // extra copies of our own AS number
	// Weight is the node's share of the traffic, or 0 if all nodes are equal. No Service sets it.
	Weight int
}

// Equal reports whether both give the same UPDATE.
func (a Attributes) Equal(other Attributes) bool {
	return slices.Equal(a.Communities, other.Communities) && a.LocalPreference == other.LocalPreference &&
		a.MED == other.MED && a.Prepend == other.Prepend && a.Weight == other.Weight
}
