package status

import (
	"fmt"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Drain is how far a drained node has got.
type Drain struct {
	// Connections are those from outside that are still open. It is nil while that is not known.
	Connections *int `json:"connections,omitempty"`
	// Reason says why it is not.
	Reason string `json:"reason,omitempty"`
}

// DescribeDrain returns the status for a count.
func DescribeDrain(count model.DrainCount) *Drain {
	if count.Unknown != "" {
		return &Drain{Reason: count.Unknown}
	}
	return &Drain{Connections: &count.Connections}
}

// String is a sentence that lacks its subject, the node.
func (d Drain) String() string {
	switch {
	case d.Connections == nil:
		return "may still carry connections from outside: " + d.Reason
	case *d.Connections == 0:
		return "carries no connection from outside any more"
	case *d.Connections == 1:
		return "still carries 1 connection from outside"
	}
	return fmt.Sprintf("still carries %d connections from outside", *d.Connections)
}
