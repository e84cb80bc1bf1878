package overview

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// DrainWarning names the VIPs that no node will announce once one is drained.
func (v View) DrainWarning(node string) (warning string, found bool) {
	vips := v.cluster.AnnouncedOnlyBy(node)
	if len(vips) == 0 {
		return "", false
	}
	return fmt.Sprintf("only %s announces %s, which the drain withdraws: %s",
		node, model.Count(len(vips), "VIP"), report.Some(report.Texts(vips))), true
}
