package parse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// field parses the text of a field, or returns preset if there is none.
func field[T any](f *issues, name, text string, preset T, parse func(string) (T, error)) T {
	if text = strings.TrimSpace(text); text == "" {
		return preset
	}
	value, err := parse(text)
	if err != nil {
		f.add(name, "%s is not usable: %v", model.Quote(text), err)
	}
	return value
}

// number checks the range of a field, or returns preset if it is absent.
func number[T uint8 | uint16 | uint32, N int | int64](f *issues, name string, value N, preset T) T {
	if most := ^T(0); value < 0 || int64(value) > int64(most) {
		f.add(name, "%d is not usable: give a number from 1 to %d", value, most)
	}
	return cmp.Or(T(value), preset)
}

// Peer parses a BGPPeer. It repeats the schema's checks, since the CRD may be older than the agent.
func (Parser) Peer(in *api.BGPPeer) *model.PeerSpec {
	var f issues
	spec := in.Spec
	out := &model.PeerSpec{
		Origin:   model.Object{Kind: model.PeerObject, Name: model.NamespacedName{Name: in.Name}, UID: string(in.UID)},
		Created:  in.CreationTimestamp.UTC(),
		Port:     number[uint16](&f, "spec.port", spec.Port, model.DefaultBGPPort),
		ASN:      number[uint32](&f, "spec.asn", spec.ASN, 0),
		LocalASN: number[uint32](&f, "spec.localASN", spec.LocalASN, 0),
		Multihop: number[uint8](&f, "spec.multihop", spec.Multihop, 0),
		HoldTime: field(&f, "spec.holdTime", spec.HoldTime, model.DefaultHoldTime, model.ParseHoldTime),
		Weighted: spec.Weighted,
	}
	if out.ASN == 0 {
		f.add("spec.asn", "give the router's AS number, from 1 to %d", uint32(math.MaxUint32))
	}
	if spec.NodeSelector != nil {
		out.Selector = parseSelector(&f, "spec.nodeSelector", spec.NodeSelector)
	}
	if secret := spec.PasswordSecret; secret != nil {
		out.Secret = model.SecretKey{Name: strings.TrimSpace(secret.Name), Key: cmp.Or(secret.Key, "password")}
	}
	parseLocation(&f, spec, out)
	parseLiveness(&f, spec, out)
	parseExport(&f, spec, out)
	out.Issues = f.list(model.InvalidPeer, "")
	return out
}

func parseLocation(f *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	out.Address = field(f, "spec.address", spec.Address, netip.Addr{}, model.ParseRouter)
	out.Interface = strings.TrimSpace(spec.Interface)
	if spec.DefaultGateway != "" {
		out.Gateway = model.Some(field(f, "spec.defaultGateway", spec.DefaultGateway, model.IPv4, parseFamily))
	}
	given := 0
	for _, text := range []string{spec.Address, spec.Interface, spec.DefaultGateway} {
		given += min(1, len(strings.TrimSpace(text)))
	}
	if given != 1 {
		f.add("spec", "give exactly one of address, interface and defaultGateway")
	}
}

func parseLiveness(f *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	if restart := spec.GracefulRestart; restart != nil {
		out.RestartTime = field(f, "spec.gracefulRestart.time", restart.Time, model.DefaultRestartTime, model.ParseRestartTime)
	}
	if spec.BFD == nil {
		return
	}
	out.BFD.Interval = field(f, "spec.bfd.interval", spec.BFD.Interval, model.DefaultBFD.Interval, model.ParseBFDInterval)
	out.BFD.Multiplier = number(f, "spec.bfd.multiplier", spec.BFD.Multiplier, model.DefaultBFD.Multiplier)
	if out.Multihop > 1 {
		f.add("spec.bfd", "BFD works over one hop only; remove it or spec.multihop")
	}
}

func parseExport(f *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	for i, text := range spec.Families {
		out.Families[field(f, fmt.Sprintf("spec.families[%d]", i), cmp.Or(text, "?"), model.IPv4, parseFamily)] = true
	}
	var err error
	if out.Communities, err = parseCommunities(strings.Join(spec.Communities, ",")); err != nil {
		f.add("spec.communities", "%v", err)
	}
	for i, text := range spec.Prefixes {
		prefix, ok := parsePrefix(text)
		if out.Prefixes = append(out.Prefixes, prefix); !ok {
			f.add(fmt.Sprintf("spec.prefixes[%d]", i), "%s is not usable: give a CIDR such as 203.0.113.0/24", model.Quote(text))
		}
	}
}

func parseFamily(text string) (model.Family, error) {
	for _, family := range model.Families {
		if strings.EqualFold(text, family.String()) {
			return family, nil
		}
	}
	return model.IPv4, errors.New("give IPv4 or IPv6")
}

// Secret keeps the values that can be passwords.
func (Parser) Secret(in *corev1.Secret) *model.Secret {
	out := model.Secret{}
	for key, value := range in.Data {
		if password, err := model.ParsePassword(string(value)); err == nil {
			out[key] = password
		}
	}
	return &out
}
