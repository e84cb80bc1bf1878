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
func field[T any](found *issues, name, text string, preset T, parse func(string) (T, error)) T {
	text = strings.TrimSpace(text)
	if text == "" {
		return preset
	}
	value, err := parse(text)
	if err != nil {
		found.add(name, "%s is not usable: %v", model.Quote(text), err)
	}
	return value
}

// number checks the range of a field, or returns preset if it is absent.
func number[T uint8 | uint16 | uint32, N int | int64](found *issues, name string, value N, preset T) T {
	limit := ^T(0)
	if value < 0 || int64(value) > int64(limit) {
		found.add(name, "%d is not usable: give a number from 1 to %d", value, limit)
	}
	return cmp.Or(T(value), preset)
}

// Peer parses a BGPPeer. It repeats the schema's checks, since the CRD may be older than the agent.
func (Parser) Peer(in *api.BGPPeer) *model.PeerSpec {
	var found issues
	spec := in.Spec
	out := &model.PeerSpec{
		Origin:   objectOf(model.PeerObject, in),
		Created:  in.CreationTimestamp.UTC(),
		Port:     number[uint16](&found, "spec.port", spec.Port, model.DefaultBGPPort),
		ASN:      number[uint32](&found, "spec.asn", spec.ASN, 0),
		LocalASN: number[uint32](&found, "spec.localASN", spec.LocalASN, 0),
		Multihop: number[uint8](&found, "spec.multihop", spec.Multihop, 0),
		HoldTime: field(&found, "spec.holdTime", spec.HoldTime, model.DefaultHoldTime, model.ParseHoldTime),
		Weighted: spec.Weighted,

		TTLSecurity: spec.TTLSecurity,
		Generation:  in.Generation,
	}
	out.DynamicASN = field(&found, "spec.dynamicASN", spec.DynamicASN, "", parseDynamicASN)
	switch dynamic := strings.TrimSpace(spec.DynamicASN) != ""; {
	case out.ASN == 0 && !dynamic:
		found.add("spec.asn", "give the router's AS number, from 1 to %d, or else dynamicASN", uint32(math.MaxUint32))
	case out.ASN != 0 && dynamic:
		found.add("spec", "give exactly one of asn and dynamicASN")
	}
	if spec.NodeSelector != nil {
		out.Selector = parseSelector(&found, "spec.nodeSelector", spec.NodeSelector)
	}
	if spec.PasswordSecret != nil {
		out.Secret = parseSecretKey(&found, spec.PasswordSecret)
	}
	parseLocation(&found, spec, out)
	parseLiveness(&found, spec, out)
	parseExport(&found, spec, out)
	out.Issues = found.list(model.InvalidPeer, "")
	return out
}

// parseSecretKey refuses a blank name, which would otherwise open the session with no password.
func parseSecretKey(found *issues, in *api.SecretKey) model.SecretKey {
	name := objectName(in.Name)
	if name == "" {
		found.add("spec.passwordSecret.name", "it is blank; give a Secret's name or, for none, remove passwordSecret")
	}
	return model.SecretKey{Name: name, Key: cmp.Or(strings.TrimSpace(in.Key), "password")}
}

func parseDynamicASN(text string) (model.DynamicASN, error) {
	for _, choice := range []model.DynamicASN{model.ExternalASN, model.InternalASN} {
		if strings.EqualFold(text, string(choice)) {
			return choice, nil
		}
	}
	return "", errors.New("give External or Internal")
}

func parseLocation(found *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	out.Address = field(found, "spec.address", spec.Address, netip.Addr{}, model.ParseRouter)
	if spec.Interface != "" {
		out.Interface = linkName(found, "spec.interface", spec.Interface)
	}
	if spec.DefaultGateway != "" {
		out.Gateway = model.Some(field(found, "spec.defaultGateway", spec.DefaultGateway, model.IPv4, parseFamily))
	}
	if spec.VRF != "" {
		out.VRF = linkName(found, "spec.vrf", spec.VRF)
	}
	given := 0
	for _, text := range []string{spec.Address, spec.Interface, spec.DefaultGateway} {
		if strings.TrimSpace(text) != "" {
			given++
		}
	}
	if given != 1 {
		found.add("spec", "give exactly one of address, interface and defaultGateway")
	}
}

func parseLiveness(found *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	if restart := spec.GracefulRestart; restart != nil {
		out.RestartTime = field(found, "spec.gracefulRestart.time", restart.Time,
			model.DefaultRestartTime, model.ParseRestartTime)
	}
	if spec.BFD == nil {
		return
	}
	out.BFD.Interval = field(found, "spec.bfd.interval", spec.BFD.Interval,
		model.DefaultBFD.Interval, model.ParseBFDInterval)
	out.BFD.Multiplier = number(found, "spec.bfd.multiplier", spec.BFD.Multiplier, model.DefaultBFD.Multiplier)
	if out.Multihop > 1 {
		found.add("spec.bfd", "BFD works over one hop only; remove it or spec.multihop, "+
			"and set spec.ttlSecurity if the router wants a TTL of 255")
	}
}

func parseExport(found *issues, spec api.BGPPeerSpec, out *model.PeerSpec) {
	for i, text := range spec.Families {
		// An empty item is a mistake, and must not pass for an absent field.
		family := field(found, fmt.Sprintf("spec.families[%d]", i), cmp.Or(text, "?"), model.IPv4, parseFamily)
		out.Families[family] = true
	}
	communities, err := parseCommunities(strings.Join(spec.Communities, ","))
	if err != nil {
		found.add("spec.communities", "%v", err)
	}
	out.Communities = communities
	for i, text := range spec.Prefixes {
		prefix, ok := parsePrefix(text)
		out.Prefixes = append(out.Prefixes, prefix)
		if !ok {
			found.add(fmt.Sprintf("spec.prefixes[%d]", i),
				"%s is not usable: give a CIDR such as 203.0.113.0/24", model.Quote(text))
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
