package cli

import (
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/status"
)

func printLayer2(p *report.Page, links []status.Layer2Link) {
	for _, link := range links {
		p.Line("On %s it answers for %d of %d layer 2 VIPs. Other nodes heard there: %d.",
			link.Link, link.Owned, link.VIPs, link.OtherNodes)
	}
}
