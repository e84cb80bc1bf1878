package metallb

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// MetalLB's defaults and limits, in milliseconds. Ours are the same.
const (
	defaultBFDInterval = 300
	minBFDInterval     = 10
	maxBFDInterval     = 60000
)

const defaultBFDMultiplier = 3

// bfdProfile is a BFDProfile as each BGPPeer that names it gets it.
type bfdProfile struct {
	*source
	bfd  api.BFD
	used bool
}

func convertBFDProfiles(all []resource[bfdProfileSpec]) map[string]*bfdProfile {
	profiles := map[string]*bfdProfile{}
	for _, from := range all {
		profiles[from.name] = &bfdProfile{source: from.source, bfd: from.convertBFD(from.spec)}
	}
	return profiles
}

func (s *source) convertBFD(in bfdProfileSpec) api.BFD {
	const receiveField, transmitField = "spec.receiveInterval", "spec.transmitInterval"
	receive := s.bfdInterval(receiveField, in.ReceiveInterval)
	transmit := s.bfdInterval(transmitField, in.TransmitInterval)
	// The longer one, so that no session fails that would have lasted.
	const oneInterval = "Fairlead has one interval for both directions, and takes the longer, %dms"
	if receive < transmit {
		s.drop(receiveField, oneInterval, transmit)
	} else if transmit < receive {
		s.drop(transmitField, oneInterval, receive)
	}
	multiplier := ptr.Deref(in.DetectMultiplier, defaultBFDMultiplier)
	if multiplier < 2 {
		s.fail("spec.detectMultiplier", "give a number from 2 to 255")
	}
	if in.EchoMode {
		s.drop("spec.echoMode", "Fairlead sends no echo packets")
	}
	if in.EchoInterval != nil {
		s.drop("spec.echoInterval", "Fairlead sends no echo packets")
	}
	if in.PassiveMode {
		s.drop("spec.passiveMode", "Fairlead always sends first")
	}
	if in.MinimumTTL != nil {
		s.drop("spec.minimumTtl", "it is for several hops, and Fairlead's BFD works over one")
	}
	return api.BFD{Interval: fmt.Sprintf("%dms", max(receive, transmit)), Multiplier: int(multiplier)}
}

func (s *source) bfdInterval(field string, given *uint32) uint32 {
	interval := ptr.Deref(given, defaultBFDInterval)
	if interval < minBFDInterval || interval > maxBFDInterval {
		s.fail(field, "give milliseconds from %d to %d", minBFDInterval, maxBFDInterval)
	}
	return interval
}

func (c *converter) bfdFor(peer resource[peerSpec]) *api.BFD {
	const field = "spec.bfdProfile"
	if peer.spec.BFDProfile == "" {
		return nil
	}
	profile := c.bfdProfiles[peer.spec.BFDProfile]
	if profile == nil {
		peer.drop(field, "the input has no BFDProfile of that name, so the peer has no BFD; import both together")
		return nil
	}
	profile.used = true
	if peer.spec.EBGPMultiHop {
		peer.drop(field, "Fairlead's BFD works over one hop, and spec.ebgpMultiHop is set; "+
			"if the router is a neighbour, replace multihop with bfd: {interval: %s, multiplier: %d}",
			profile.bfd.Interval, profile.bfd.Multiplier)
		return nil
	}
	return &profile.bfd
}

func (c *converter) noteUnusedBFDProfiles() {
	for _, profile := range c.bfdProfiles {
		if !profile.used {
			profile.drop("spec", "no BGPPeer in the input names it, and Fairlead has BFD only as part of a peer")
		}
	}
}
