package bgp

import (
	"net/netip"
	"testing"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func offerBy(all ...model.BGPAdvertisement) model.Offer {
	var offer model.Offer
	for _, bgp := range all {
		offer.Advertisements = append(offer.Advertisements, &model.Advertisement{BGP: &bgp})
	}
	return offer
}

func TestEditSendsOnlyWhatChangesForThePeer(t *testing.T) {
	r := newRig(t, "127.0.0.1")
	r.peer.PeerName = "tor"
	conn := r.establishFully()
	r.speaker.Advertise(vip4, offerBy(model.BGPAdvertisement{Peers: []string{"other", "tor"}}))
	r.speaker.Advertise(vip6, offerBy(model.BGPAdvertisement{Peers: []string{"other"}}))
	r.hears(conn, "2001:db8:f::1/128 withdrawn")

	r.peer.PeerName = "other" // another BGPPeer takes the router over
	r.speaker.SetPeers([]model.Peer{r.peer})
	r.hears(conn, route6)
}

func TestSupersededRouteGoesBehindItsSuccessor(t *testing.T) {
	speaker, s := newTestSession(zap.NewNop())
	sink := newFakeSink()
	speaker.Advertise(nthVIP(1), model.Offer{})
	sink.exportAll(t, s)

	aggregate := netip.MustParsePrefix("198.18.0.0/24")
	speaker.Advertise(aggregate, model.Offer{})
	speaker.Supersede(nthVIP(1))
	got := sink.exportAll(t, s)
	if len(got) != 2 || got[0] != (routeChange{vip: aggregate}) || !got[1].withdrawn {
		t.Errorf("got %v", got)
	}
}

func TestMostCommunitiesFitAnUpdate(t *testing.T) {
	const largeCommunities, sizeOfOne = 32, 12
	fullList := func(first uint32) []model.Community {
		var list []model.Community
		for i := range uint32(model.MaxCommunities) {
			list = append(list, model.Community{Large: true, Parts: [3]uint32{first, i, i}})
		}
		return list
	}
	r := newRig(t, "127.0.0.1")
	r.peer.Communities = fullList(1)
	r.peer.Weighted = true
	conn := r.establishFully()
	offer := offerBy(
		model.BGPAdvertisement{Communities: fullList(2)},
		model.BGPAdvertisement{Communities: fullList(3)},
		model.BGPAdvertisement{Communities: fullList(4)})
	offer.Attributes = model.Attributes{Communities: fullList(5), Prepend: 25, MED: model.Some[uint32](1), Weight: 1}
	for _, vip := range []netip.Prefix{vip4, vip6} {
		r.speaker.Advertise(vip, offer)
		update, err := conn.Expect(mockrouter.TypeUpdate)
		r.must(err)
		want := (2*model.MaxCommunities + model.MaxAdvertisedCommunities) * sizeOfOne
		expect.Equal(t, want, len(update.Attributes()[largeCommunities]))
	}
}

func TestNextSpeakerWithdrawsOnlyTheAggregatesThatItLacks(t *testing.T) {
	first := newRig(t, "127.0.0.1")
	conn := first.establishFully()
	kept := []netip.Prefix{netip.MustParsePrefix("198.18.0.0/23"), netip.MustParsePrefix("2001:db8:a::/61")}
	dropped := []netip.Prefix{netip.MustParsePrefix("198.19.0.128/25"), netip.MustParsePrefix("2001:db8:b::/64")}
	second := first.successor()
	for i := range kept {
		first.speaker.Advertise(kept[i], model.Offer{})
		first.speaker.Advertise(dropped[i], model.Offer{})
		second.speaker.Advertise(kept[i], model.Offer{})
	}
	_, err := conn.Heard(len(kept) + len(dropped))
	first.must(err)

	first.passTo(second)
	second.hears(conn, "198.18.0.0/23 via 127.0.0.1", "2001:db8:a::/61 via 2001:db8::11",
		"198.19.0.128/25 withdrawn", "2001:db8:b::/64 withdrawn",
		"203.0.113.1/32 withdrawn", "2001:db8:f::1/128 withdrawn")
	second.speaker.Advertise(vip4, model.Offer{})
	second.hears(conn, route4)
}

func TestExternalRouterMayHaveAnyASButOurs(t *testing.T) {
	first := newRig(t, "127.0.0.1")
	first.peer.ASN = 0
	ours := fullOpen()
	ours.ASN = first.peer.LocalASN
	conn := first.accept()
	_, err := conn.Expect(mockrouter.TypeOpen)
	first.must(err)
	first.must(conn.Send(ours.Message()))
	first.isToldOf(conn, "2/2")

	conn = first.establishFully()
	expect.Equal(t, routerASN, first.status().ASN)
	second := first.successor()
	second.speaker.Advertise(vip4, model.Offer{})
	second.speaker.Advertise(vip6, model.Offer{})
	first.passTo(second)
	second.hears(conn, route4, route6)
	second.eventually("the router's AS number is known", func() bool { return second.status().ASN == routerASN })
}
