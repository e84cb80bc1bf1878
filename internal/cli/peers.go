package cli

import (
	"strconv"
	"time"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// Peers is the answer of fairlead peers on a node.
type Peers struct {
	Node  string        `json:"node"`
	Peers []status.Peer `json:"peers"`
}

// Print implements [report.Report].
func (r Peers) Print(p *report.Page) {
	p.Line("Node %s has %s.", r.Node, model.Count(len(r.Peers), "BGP session"))
	printPeers(p, r.Peers)
}

func printPeers(p *report.Page, peers []status.Peer) {
	report.Table(p, "PEER,AS,STATE,UPTIME,BFD,LAST ERROR", peers, func(peer status.Peer) []string {
		asn := strconv.FormatUint(uint64(peer.ASN), 10)
		if peer.ASN == 0 {
			asn = "external" // until the router says which
		}
		uptime := time.Duration(peer.UptimeSeconds) * time.Second
		return []string{peer.Address.String(), asn, peer.State, uptime.String(), peer.BFD, peer.LastError}
	})
	for _, peer := range peers {
		if !peer.ChangeWaitsUntil.IsZero() {
			p.Paragraph("A change that ends the session with %s waits for this node's turn, at %s.",
				peer.Address, peer.ChangeWaitsUntil.Format(time.RFC3339))
		}
	}
}
