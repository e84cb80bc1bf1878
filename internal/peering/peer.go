package peering

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// peers returns a spec's peer for each of its routers.
func (r *Resolver) peers(spec *model.PeerSpec, routers []netip.Addr, in Input) ([]model.Peer, error) {
	routerID := r.chooseRouterID(in.Node)
	localASN := cmp.Or(in.Node.ASN, spec.LocalASN, r.settings.ASN)
	if localASN == 0 {
		return nil, errors.New("spec.localASN: nothing gives the node an AS number; " +
			"set this, --cluster-asn, or the Node's fairlead.io/asn")
	}
	password, err := r.password(spec, in.Secrets)
	if err != nil {
		return nil, err
	}

	asn := spec.ASN
	if spec.DynamicASN == model.InternalASN {
		asn = localASN
	}

	var peers []model.Peer
	for _, router := range routers {
		source, nextHops := r.addresses(spec, router, in)
		peers = append(peers, model.Peer{
			Spec: spec,
			Session: model.Session{
				Address:     netip.AddrPortFrom(router, spec.Port),
				Source:      source,
				VRF:         spec.VRF,
				ASN:         asn,
				LocalASN:    localASN,
				RouterID:    routerID,
				Families:    r.families(spec, router, nextHops),
				Password:    password,
				HoldTime:    spec.HoldTime,
				Multihop:    spec.Multihop,
				TTLSecurity: spec.TTLSecurity,
				RestartTime: spec.RestartTime,
				Withheld:    r.withheld(spec, router, source, in),
			},
			Export: model.Export{
				NextHops:    nextHops,
				Communities: spec.Communities,
				Weighted:    spec.Weighted,
				Audience:    spec.Audience(),
			},
			BFD:         spec.BFD,
			SourceNamed: slices.Contains(in.Node.SourceAddrs, source),
		})
	}
	return peers, nil
}

func (r *Resolver) password(spec *model.PeerSpec, secrets map[string]model.Secret) (model.Password, error) {
	key := spec.Secret
	if key.Name == "" {
		return spec.Password, nil
	}
	secret, found := secrets[key.Name]
	if !found {
		return model.Password{}, fmt.Errorf("spec.passwordSecret: there is no Secret %s/%s; create it",
			r.settings.Namespace, key.Name)
	}
	password := secret[key.Key]
	if password == (model.Password{}) {
		return model.Password{}, fmt.Errorf("spec.passwordSecret: Secret %s/%s has no key %q "+
			"that is one line of 1 to %d bytes; correct the key or the Secret",
			r.settings.Namespace, key.Name, key.Key, model.MaxPasswordLength)
	}
	return password, nil
}

// families returns those that the spec names, or else those that have a next hop.
func (r *Resolver) families(
	spec *model.PeerSpec, router netip.Addr, nextHops model.PerFamily[netip.Addr],
) model.PerFamily[bool] {
	if spec.Families != (model.PerFamily[bool]{}) {
		return spec.Families
	}
	last, _ := peerFor(r.lastPeers, router)
	var families model.PerFamily[bool]
	for _, family := range model.Families {
		// A family stays once it has been offered, since dropping it would take a new session.
		families[family] = nextHops[family].IsValid() || last.Families[family]
	}
	return families
}
