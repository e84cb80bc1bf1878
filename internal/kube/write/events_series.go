package write

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// namingPeriod is how often the numbers of occurrences start again. It is the API server's default for keeping an
// Event, so none of the present period has expired, and the numbers that are taken have no gap.
const namingPeriod = time.Hour

// series is the Events of one fault: for each occurrence a Warning for each wording, and then an end.
//
// Their names are OBJECT.PERIOD.SERIES.OCCURRENCE.WORDING, with "over" as an end's wording. So processes agree on
// them with no messages, and "kubectl get events", which lists by name, shows a series in the order of time.
type series struct {
	object model.Object
	reason model.EventReason
	// finders says who may end the series.
	finders string
}

// seriesOf gives a node a series of its own for the problems that name it, so that no other node's end covers them.
func seriesOf(problem model.Problem, node string) series {
	s := series{object: problem.Object, reason: problem.Reason, finders: "agents"}
	switch {
	case node == "":
		s.finders = "allocator"
	case problem.Object.Kind == model.NodeObject, namesNode(problem.Message, node):
		s.finders = "node " + node
	}
	return s
}

func namesNode(message, node string) bool {
	previous := ""
	for word := range strings.FieldsSeq(message) {
		if previous == "node" && strings.TrimRight(word, ",.:;") == node {
			return true
		}
		previous = word
	}
	return false
}

func (s series) warningName(period time.Time, occurrence int, message string) string {
	return s.name(period, occurrence, shortHash(message))
}

// endName sorts after every Warning of the occurrence.
func (s series) endName(period time.Time, occurrence int) string {
	return s.name(period, occurrence, "over")
}

func (s series) name(period time.Time, occurrence int, wording string) string {
	const maxPrefixLength = 200 // leaves room for the rest
	name := s.object.Name.Name
	prefix := strings.TrimRight(name[:min(len(name), maxPrefixLength)], ".-")
	id := shortHash(fmt.Sprintf("%s\n%s\n%s", s.object.UID, s.reason, s.finders))
	return fmt.Sprintf("%s.%s.%s.%03d.%s", prefix, period.UTC().Format("2006010215"), id, occurrence, wording)
}

func shortHash(text string) string {
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", hash[:6])
}
