package model

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ServiceLimits are what the operator lets a Service's author do to its routes. The zero value allows all.
type ServiceLimits struct {
	Communities Allowlist[CommunityPattern]
	Attributes  Allowlist[AttributeName]
	// Classes are the loadBalancerClasses whose load balancer IPs are announced. Naming none is [UnsetClass].
	Classes Allowlist[string]
}

// UnsetClass stands for the Services that have no loadBalancerClass.
const UnsetClass = "unset"

// Allowlist allows everything, unless it is Limited to its Items.
type Allowlist[T comparable] struct {
	Limited bool
	Items   []T
}

// Allows reports whether the item is let through.
func (a Allowlist[T]) Allows(item T) bool { return !a.Limited || slices.Contains(a.Items, item) }

// AllowsCommunity reports whether a Service may send it.
func (l ServiceLimits) AllowsCommunity(c Community) bool {
	matches := func(p CommunityPattern) bool { return p.Matches(c) }
	return !l.Communities.Limited || slices.ContainsFunc(l.Communities.Items, matches)
}

// AttributeName names a route's attribute other than its communities, as a Service's annotation does.
type AttributeName string

// The attributes that a Service can set.
const (
	LocalPreferenceAttribute AttributeName = "local-preference"
	MEDAttribute             AttributeName = "med"
	PrependAttribute         AttributeName = "as-path-prepend"
)

// CommunityPattern matches the communities of one kind whose parts each lie between those of two others.
type CommunityPattern struct{ First, Last Community }

// ParseCommunityPattern reads a community, any of whose numbers may be * or a range such as 100-199.
func ParseCommunityPattern(text string) (CommunityPattern, error) {
	if c, err := ParseCommunity(text); err == nil {
		return CommunityPattern{First: c, Last: c}, nil
	}
	fields := strings.Split(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "large:"), ":")
	highest := uint64(math.MaxUint16)
	if len(fields) == 3 {
		highest = math.MaxUint32
	}
	var firsts, lasts []string
	for _, field := range fields {
		first, last, isRange := strings.Cut(field, "-")
		switch {
		case strings.TrimSpace(field) == "*":
			first, last = "0", strconv.FormatUint(highest, 10)
		case !isRange:
			last = first
		}
		firsts = append(firsts, first)
		lasts = append(lasts, last)
	}
	first, firstErr := ParseCommunity(strings.Join(firsts, ":"))
	last, lastErr := ParseCommunity(strings.Join(lasts, ":"))
	pattern := CommunityPattern{First: first, Last: last}
	// A range that runs backwards does not hold its own start.
	if len(fields) < 2 || firstErr != nil || lastErr != nil || !pattern.Matches(first) {
		return CommunityPattern{}, errors.New("give a community such as 65000:7, 65000:1:2 or no-export, " +
			"in which a number may be * or a range, as in 65000:* or 65000:100-199")
	}
	return pattern, nil
}

// Matches reports whether the community is one of the pattern's.
func (p CommunityPattern) Matches(c Community) bool {
	for i, part := range c.Parts {
		if part < p.First.Parts[i] || part > p.Last.Parts[i] {
			return false
		}
	}
	return c.Large == p.First.Large
}
