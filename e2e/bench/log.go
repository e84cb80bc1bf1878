package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// The messages of the agent that the benchmark looks for.
const (
	firstPassMessage = "Finished the first pass"
	passMessage      = "Applied a pass"
	repairMessage    = "repairing it"
)

// line is what the benchmark reads of the agent's log.
type line struct {
	Time        logTime
	What        string
	Writing     logDuration
	WritingIPVS logDuration
	Failing     int
	IPVSWrites  int
	RouteWrites int
}

// logTime is a time in the log's form, which has no colon in the zone's offset.
type logTime struct{ time.Time }

func (t *logTime) UnmarshalJSON(text []byte) (err error) {
	t.Time, err = time.Parse(`"2006-01-02T15:04:05.000Z0700"`, string(text))
	return err
}

type logDuration struct{ time.Duration }

func (d *logDuration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

func lines(agent *lab.Process, message string) []line {
	var found []line
	for text := range strings.Lines(agent.Log()) {
		if !strings.Contains(text, message) {
			continue
		}
		var l line
		if err := json.Unmarshal([]byte(text), &l); err == nil {
			found = append(found, l)
		}
	}
	return found
}

// awaitFirstPass fails if that left a frontend unwritten.
func awaitFirstPass(agent *lab.Agent) (line, error) {
	pass, err := awaitLine(agent, firstPassMessage)
	if err == nil && pass.Failing > 0 {
		err = fmt.Errorf("%d frontends failed in the first pass", pass.Failing)
	}
	return pass, err
}

// awaitLine returns the first line with the message. It gives up if the agent ends.
func awaitLine(agent *lab.Agent, message string) (line, error) {
	var found []line
	err := await(func() error {
		found = lines(agent.Process, message)
		if len(found) == 0 && !agent.Exited() {
			return errors.New("it still runs")
		}
		return nil
	})
	if len(found) == 0 {
		return line{}, errors.Join(fmt.Errorf("the agent has not logged %q:\n%s", message, agent.Log()), err)
	}
	return found[0], nil
}
