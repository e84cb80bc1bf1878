package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// scriptedAPI lets a test act each time that the command looks at a marked node.
type scriptedAPI struct {
	mark    model.DrainMark
	reports []model.DrainReport
	err     error
	marked  time.Time
	act     func(api *scriptedAPI, seconds int)
}

func (s *scriptedAPI) Mark(context.Context, string) (model.DrainMark, error) { return s.mark, nil }

func (s *scriptedAPI) SetMark(_ context.Context, _ string, mark model.DrainMark) error {
	s.mark = mark
	s.marked = time.Now()
	return nil
}

func (s *scriptedAPI) Reports(context.Context, string) ([]model.DrainReport, error) {
	if !s.marked.IsZero() {
		s.act(s, int(time.Since(s.marked).Seconds()))
	}
	return s.reports, s.err
}

func (s *scriptedAPI) answer(connections int) {
	report := model.DrainReport{Request: s.mark.Request, Drained: connections == 0, Message: fmt.Sprint(connections)}
	s.reports = append(s.reports, report)
}

func TestWaitEndsWellOnlyOnAZeroForThisRequest(t *testing.T) {
	for name, c := range map[string]struct {
		act      func(api *scriptedAPI, seconds int)
		took     time.Duration
		progress string
		failure  string
	}{
		"connections close": {
			act:  func(api *scriptedAPI, seconds int) { api.answer(2 - seconds/20) },
			took: 40 * time.Second, progress: "2.\n1.\n0.\n",
		},
		"only an earlier drain has an answer": {
			act:  func(*scriptedAPI, int) {},
			took: 32 * time.Second, failure: "has not answered",
		},
		"a connection stays": {
			act:  func(api *scriptedAPI, _ int) { api.answer(1) },
			took: 99 * time.Second, progress: "1.\n", failure: "--timeout has passed",
		},
		"a connection comes after the zero": {
			act: func(api *scriptedAPI, _ int) {
				api.answer(0)
				api.answer(1)
			},
			took: 99 * time.Second, progress: "1.\n", failure: "--timeout has passed",
		},
		"the drain is undone": {
			act: func(api *scriptedAPI, _ int) {
				api.answer(0)
				api.mark.Drained = false
			},
			failure: "undone",
		},
		"a second command asks too": {
			act: func(api *scriptedAPI, _ int) {
				api.mark.Request = "later"
				api.answer(0)
			},
			progress: "0.\n",
		},
		"the API server is away for a minute": {
			act: func(api *scriptedAPI, seconds int) {
				api.err = nil
				if seconds < 60 {
					api.err = errors.New("no route")
				}
				if seconds == 70 {
					api.answer(0)
				}
			},
			took: 70 * time.Second, progress: "Trying again: no route.\n0.\n",
		},
		"the Node is deleted": {
			act:     func(api *scriptedAPI, _ int) { api.err = model.RefusedError{Err: errors.New("no Node")} },
			failure: "no Node",
		},
	} {
		t.Run(name, func(t *testing.T) {
			timetest.Test(t, func(t *testing.T) {
				api := &scriptedAPI{act: c.act, mark: model.DrainMark{Drained: true, Request: "earlier"}}
				api.answer(0)
				var out strings.Builder
				err := Drain{API: api, Node: "node1", Out: &out}.StartAndWait(t.Context(), 99*time.Second)
				expect.Equal(t, c.failure != "", err != nil)
				expect.Says(t, fmt.Sprint(err), c.failure)
				expect.Equal(t, c.took, time.Since(api.marked))
				expect.Equal(t, "Node node1 is marked as drained.\n"+c.progress, out.String())
			})
		})
	}
}

func TestWaitChangesNothingThatItCannotFollow(t *testing.T) {
	api := &scriptedAPI{err: model.RefusedError{Err: errors.New("forbidden")}}
	err := Drain{API: api, Node: "node1"}.StartAndWait(t.Context(), 0)
	expect.Says(t, fmt.Sprint(err), "forbidden")
	expect.Equal(t, model.DrainMark{}, api.mark)
}
