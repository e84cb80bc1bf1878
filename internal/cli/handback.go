package cli

import (
	"cmp"
	"strconv"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// printHandBack says nothing for an agent that is too old to have it.
func printHandBack(p *report.Page, h *status.HandBack) {
	switch {
	case h == nil:
	case h.On:
		p.Line("Hand-back is on: %d connections are pinned to other nodes, and %d to this one.", h.PinsAway, h.PinsHome)
	default:
		p.Line("Hand-back is off: %s.", h.Off)
	}
}

func printPins(p *report.Page, s status.Service) {
	report.Table(p, "PINNED CLIENT,FRONTEND,DIRECTION,OWNER,SEGMENTS", s.Pins, func(pin status.Pin) []string {
		owner := cmp.Or(pin.Owner, pin.OwnerAddress.String())
		segments := strconv.FormatUint(pin.Segments, 10)
		return []string{pin.Client.String(), pin.Frontend.String(), pin.Direction, owner, segments}
	})
	if s.PinCount > len(s.Pins) {
		p.Line("These are the first %d of %d pins.", len(s.Pins), s.PinCount)
	}
}
