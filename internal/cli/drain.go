package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	drainPollInterval = 2 * time.Second
	// maxAgentSilence is how long an agent has for its first answer, which usually takes a second.
	maxAgentSilence = 30 * time.Second
)

// DrainAPI is the API server. Its errors give their remedy.
type DrainAPI interface {
	Mark(ctx context.Context, node string) (model.DrainMark, error)
	SetMark(ctx context.Context, node string, mark model.DrainMark) error
	// Reports returns the oldest first.
	Reports(ctx context.Context, node string) ([]model.DrainReport, error)
}

// Drain is the command fairlead drain, for one node.
type Drain struct {
	API  DrainAPI
	Node string
	Out  io.Writer
}

// Start drains the node.
func (d Drain) Start(ctx context.Context) error {
	if err := d.API.SetMark(ctx, d.Node, model.DrainMark{Drained: true, Request: rand.Text()}); err != nil {
		return err
	}
	d.say("Node " + d.Node + " is marked as drained")
	return nil
}

// Undo ends the drain.
func (d Drain) Undo(ctx context.Context) error {
	// The mark chooses only the words, so a user who may not read it can still undo.
	mark, readErr := d.API.Mark(ctx, d.Node)
	if err := d.API.SetMark(ctx, d.Node, model.DrainMark{}); err != nil {
		return err
	}
	if readErr == nil && !mark.Drained {
		d.say("Node " + d.Node + " was not marked as drained, so there is nothing to undo")
		return nil
	}
	d.say("Node " + d.Node + " is no longer marked as drained")
	return nil
}

// StartAndWait drains the node, and returns nil once its agent has answered that it carries no connection.
// A timeout of 0 is none.
func (d Drain) StartAndWait(ctx context.Context, timeout time.Duration) error {
	// A user who may not follow the drain should learn that before the node is changed.
	if _, err := d.API.Mark(ctx, d.Node); err != nil {
		return err
	}
	if _, err := d.API.Reports(ctx, d.Node); err != nil {
		return err
	}
	if err := d.Start(ctx); err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return d.wait(ctx)
}

func (d Drain) wait(ctx context.Context) error {
	silentUntil := time.Now().Add(maxAgentSilence)
	var heard bool
	var progress string
	for {
		latest, err := d.latestReport(ctx)
		_, refused := errors.AsType[model.RefusedError](err)
		last := progress
		switch {
		case refused, errors.Is(err, errUndone):
			return err
		case ctx.Err() != nil:
			return d.gaveUp(ctx, heard)
		case err != nil:
			// The agent could not have answered either.
			silentUntil = time.Now().Add(maxAgentSilence)
			progress = "Trying again: " + err.Error()
		case latest.Set:
			heard = true
			progress = latest.Value.Message
		case !heard && time.Now().After(silentUntil):
			return d.silence()
		}
		if progress != last {
			d.say(progress)
		}
		if latest.Value.Drained {
			return nil
		}
		select {
		case <-ctx.Done():
			return d.gaveUp(ctx, heard)
		case <-time.After(drainPollInterval):
		}
	}
}

var errUndone = errors.New("somebody has undone the drain, so the node takes connections again")

// latestReport answers the Node's present request: this command's, or that of a later one, which is as good.
func (d Drain) latestReport(ctx context.Context) (latest model.Optional[model.DrainReport], err error) {
	reports, err := d.API.Reports(ctx, d.Node)
	if err != nil {
		return latest, err
	}
	// Second, so that the drain is known to have stood after the report.
	mark, err := d.API.Mark(ctx, d.Node)
	if err != nil {
		return latest, err
	}
	if !mark.Drained || mark.Request == "" {
		return latest, errUndone
	}
	for _, answer := range slices.Backward(reports) {
		if answer.Request == mark.Request {
			return model.Some(answer), nil
		}
	}
	return latest, nil
}

func (d Drain) gaveUp(ctx context.Context, heard bool) error {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return fmt.Errorf("interrupted; Node %s stays marked as drained, until you pass --undo", d.Node)
	case !heard:
		return d.silence()
	}
	return fmt.Errorf("--timeout has passed, and Node %s may still carry connections; "+
		"it stays marked as drained, so wait again, cut them by going on, or pass --undo", d.Node)
}

func (d Drain) silence() error {
	return fmt.Errorf("the agent on Node %s has not answered: it is down, cannot create Events, or is too old; "+
		"see its Pod and its log. The Node stays marked as drained, until you pass --undo", d.Node)
}

func (d Drain) say(sentence string) {
	format := report.Text
	_ = format.Write(d.Out, line(sentence+".")) // the exit status is the answer, with or without a reader
}

// line is printed as a report, which makes it safe for a terminal: whoever can write an Event chooses its text.
type line string

// Print implements [report.Report].
func (l line) Print(p *report.Page) { p.Line("%s", l) }
