package parse

import (
	"fmt"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// issues gathers what is wrong with one object into one issue, so that the
// object raises one Event however many of its parts are bad.
type issues struct {
	messages []string
	more     int
}

func (is *issues) add(field, format string, args ...any) {
	const maxListed = 3
	if len(is.messages) == maxListed {
		is.more++
		return
	}
	is.messages = append(is.messages, field+": "+fmt.Sprintf(format, args...))
}

func (is *issues) empty() bool { return len(is.messages) == 0 }

func (is *issues) list(reason model.EventReason, prefix string) []model.Issue {
	if len(is.messages) == 0 {
		return nil
	}
	message := prefix + strings.Join(is.messages, ". ")
	if is.more > 0 {
		message += fmt.Sprintf(". And %d more", is.more)
	}
	return []model.Issue{{Reason: reason, Message: message}}
}
