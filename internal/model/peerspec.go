package model

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// The defaults, for flags and resources alike.
const (
	DefaultBGPPort     = 179
	DefaultHoldTime    = 90 * time.Second
	DefaultRestartTime = 90 * time.Second
)

// DefaultBFD notices a failure in 0.9 seconds.
var DefaultBFD = BFDTimers{Interval: 300 * time.Millisecond, Multiplier: 3}

// PeerSpec is a peer as the operator gave it. It is never modified once made.
type PeerSpec struct {
	Origin     Object // zero for a flag's
	Generation int64
	Created    time.Time
	Selector   labels.Selector // nil for all nodes

	// One of these three says where the router is.
	Address   netip.Addr
	Interface string
	Gateway   Optional[Family]
	// VRF is the device through which it is reached, if any.
	VRF string

	Port          uint16
	ASN, LocalASN uint32
	DynamicASN    DynamicASN // in place of ASN
	Password      Password
	Secret        SecretKey // if set, it has the password
	HoldTime      time.Duration
	RestartTime   time.Duration
	Multihop      uint8
	TTLSecurity   bool
	BFD           BFDTimers
	Families      PerFamily[bool] // with none, those that have a next hop
	Communities   []Community
	Weighted      bool
	Prefixes      Prefixes

	// Issues make the whole peer unusable: a skipped prefix, say, would send the router more than was meant.
	Issues []Issue
}

// DynamicASN stands for a router's AS number.
type DynamicASN string

// The choices.
const (
	ExternalASN DynamicASN = "External" // any but the node's own
	InternalASN DynamicASN = "Internal" // the node's own
)

// Audience returns what decides which routes the peer gets.
func (s *PeerSpec) Audience() Audience {
	return Audience{PeerName: s.Origin.Name.Name, Prefixes: s.Prefixes}
}

// SecretKey names a value of a Secret.
type SecretKey struct{ Name, Key string }

// Secret is the values of a Secret that can be passwords.
type Secret map[string]Password

// ParseHoldTime reads a hold time.
func ParseHoldTime(text string) (time.Duration, error) {
	return parseDuration(text, 3*time.Second, 65535*time.Second, time.Second, "give whole seconds from 3s to 65535s")
}

// ParseRestartTime reads the time of a graceful restart.
func ParseRestartTime(text string) (time.Duration, error) {
	return parseDuration(text, time.Second, 4095*time.Second, time.Second, "give whole seconds from 1s to 4095s")
}

// ParseBFDInterval reads the time between BFD packets.
func ParseBFDInterval(text string) (time.Duration, error) {
	return parseDuration(text, 10*time.Millisecond, time.Minute, time.Microsecond, "give a time from 10ms to 60s")
}

func parseDuration(text string, minimum, maximum, unit time.Duration, remedy string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || d < minimum || d > maximum || d%unit != 0 {
		return 0, errors.New(remedy)
	}
	return d, nil
}

// ParseASN reads an AS number: plain, after "AS", or with a dot as in 1.10.
func ParseASN(text string) (uint32, error) {
	text = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "AS")
	asn, err := strconv.ParseUint(text, 10, 32)
	if high, low, dotted := strings.Cut(text, "."); dotted {
		upper, upperErr := strconv.ParseUint(high, 10, 16)
		lower, lowerErr := strconv.ParseUint(low, 10, 16)
		asn = upper<<16 | lower
		err = errors.Join(upperErr, lowerErr)
	}
	if err != nil || asn == 0 {
		return 0, errors.New("give an AS number from 1 to 4294967295")
	}
	return uint32(asn), nil
}

// ParseRouter reads a router's address.
func ParseRouter(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	addr = addr.Unmap()
	if err != nil || addr.WithZone("").IsUnspecified() || addr.IsMulticast() {
		return netip.Addr{}, errors.New("give the router's IP address, without a port")
	}
	if addr.Is6() && addr.IsLinkLocalUnicast() != (addr.Zone() != "") {
		return netip.Addr{}, errors.New("give a link-local address, and no other, with its link, as in fe80::1%eth0")
	}
	return addr, nil
}
