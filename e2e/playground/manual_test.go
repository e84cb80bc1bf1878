package main

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

var update = flag.Bool("update", false, "rewrite the samples of the quick start and the tasks")

const docs = manual.Root(checkout)

// Patterns of what the pages say that a sample shows.
const (
	answered    = `(?m)^web-\w+-\w+$`
	viaBoth     = `(?s)via 10.0.1.1[12] .*via 10.0.1.1[12] `
	allSessions = `tor .* 2/2 +True`
)

// sample says what a step must print, whatever its page has.
type sample struct {
	shows string
	// changes marks a step that cannot be repeated. The others only look, and look again while the cluster settles.
	changes bool
	// settled, if set, must accept the output too.
	settled func(output string) bool
}

func (s sample) accepts(output string) bool {
	return regexp.MustCompile(s.shows).MatchString(output) && (s.settled == nil || s.settled(output))
}

func TestQuickStart(t *testing.T) {
	s := followQuickStart(t)
	s.send("sleep 600 &\n")
	s.mustSeeProcess("sleep 600")
	s.must(s.input.Close())
	s.must(s.make.Wait())
}

// TestLongTasks has the router's kernel judge what each page promises of the VIP's route.
func TestLongTasks(t *testing.T) {
	s := followQuickStart(t)
	s.run("ip monitor route >route-changes &")
	for _, task := range []struct {
		name string
		run  func(session)
	}{
		{"drain a node", drainANode},
		{"rotate a password", rotateAPassword},
		{"upgrade", upgrade},
	} {
		t.Run(task.name, func(t *testing.T) {
			s := s
			s.T = t
			task.run(s)
		})
	}
}

func followQuickStart(t *testing.T) session {
	const page = "docs/quick-start.md"
	steps := docs.Steps(t, page)
	if steps[0].Commands != "make playground\n" || !strings.HasPrefix(steps[len(steps)-1].Commands, "curl ") {
		t.Fatalf("%s must start with make playground, and end in a curl", page)
	}
	s := startOnPipes(t)
	s.awaitGreeting()
	s.follow(page, steps[1:], map[string]sample{
		"pool":            {shows: `public .* 190 .*True`},
		"service":         {shows: `web .* 203.0.113.10 `},
		"explain-no-peer": {shows: `(?s)2 of 2 Ready.*programmed on node1, node2.*BROKEN +NoPeer.*on every node, `},
		"peers":           {shows: allSessions},
		"conditions":      {shows: `Announced=True: announced by 2 nodes`},
		"status":          {shows: `(?s)nothing is wrong.*2 in sync.*2 of 2 up.*1 announced`},
		"routes":          {shows: viaBoth},
		"curl":            {shows: answered, changes: true},
	})
	return s
}

func drainANode(s session) {
	const page = "docs/tasks/drain-a-node.md"
	changes := s.routeChangesBy(func() {
		s.follow(page, docs.Steps(s, page), map[string]sample{
			"drain":   {shows: `carries no connection`, changes: true},
			"drained": {shows: `master4:\n.*\n\s+via 10.0.1.12 on rack\nweb-`, changes: true},
			"back":    {shows: viaBoth},
		})
	})
	if changes == "" || lostRoute(changes) {
		s.Errorf("the route must change, and never go:\n%s", changes)
	}
}

func rotateAPassword(s session) {
	const page = "docs/tasks/rotate-a-password.md"
	steps := docs.Steps(s, page)
	second := slices.IndexFunc(steps, func(step manual.Step) bool { return step.Heading == "One node at a time" })
	last := slices.IndexFunc(steps, func(step manual.Step) bool { return step.Sample == "all-moved" }) + 1

	// This is also the control of the steps that keep the route.
	changes := s.routeChangesBy(func() {
		s.follow(page, steps[:second], map[string]sample{"all-at-once": {shows: allSessions + `.*\nweb-`}})
		s.lookUntil("birdc show route", sample{shows: viaBoth})
	})
	if !lostRoute(changes) {
		s.Errorf("the page warns that the route goes, and it stayed:\n%s", changes)
	}
	changes = s.routeChangesBy(func() {
		s.follow(page, steps[second:last], map[string]sample{
			"one-moved": {shows: `tor .* 1/1 +True.*\ntor-new .* 1/1 +True`},
			"all-moved": {shows: `tor .* False.*\ntor-new .* 2/2 +True`},
		})
		s.lookUntil("birdc show route", sample{shows: viaBoth})
	})
	if changes == "" || lostRoute(changes) {
		s.Errorf("one node at a time, the route must change, and never go:\n%s", changes)
	}
	changes = s.routeChangesBy(func() {
		s.follow(page, steps[last:], map[string]sample{"one-peer": {shows: allSessions + `.*\nweb-`}})
		// Past both nodes' turns, at which a session with other settings would end.
		time.Sleep(12 * time.Second)
	})
	if changes != "" {
		s.Errorf("going back to one peer must end no session:\n%s", changes)
	}
}

func upgrade(s session) {
	const page = "docs/tasks/upgrade.md"
	changes := s.routeChangesBy(func() {
		s.follow(page, docs.Steps(s, page), map[string]sample{
			"upgraded":    {shows: `IMAGE\nnode1 .*:v2\nnode2 .*:v2\n$`},
			"sessions":    {shows: `Established.*\n.*Established.*\nweb-`, changes: true},
			"rolled-back": {shows: `IMAGE\nnode1 .*:v1\nnode2 .*:v1\n$`},
		})
	})
	if changes != "" {
		s.Errorf("the router must notice nothing:\n%s", changes)
	}
}

// follow types the steps, each of which must succeed, and compares their samples.
func (s session) follow(page string, steps []manual.Step, samples map[string]sample) {
	s.Helper()
	for _, step := range steps {
		if step.Sample == "" {
			s.Logf("$ %s%s", step.Commands, s.run(step.Commands))
			continue
		}
		wanted, known := samples[step.Sample]
		if !known {
			s.Fatalf("the test does not know what the sample %q of %s must show", step.Sample, page)
		}
		delete(samples, step.Sample)
		if !*update && !wanted.changes {
			// Any part of the output may be the last to settle, not only the one that it must show.
			wanted.settled = func(output string) bool { return docs.HasSample(s, page, step.Sample, steady(output)) }
		}
		output := s.lookUntil(step.Commands, wanted)
		s.Logf("$ %s%s", step.Commands, output)
		docs.Sample(s, page, step.Sample, steady(output), *update)
	}
	if len(samples) > 0 {
		s.Errorf("%s lacks the samples %v", page, slices.Sorted(maps.Keys(samples)))
	}
}

func (s session) lookUntil(commands string, wanted sample) (output string) {
	s.Helper()
	limit := patience
	if wanted.changes {
		limit = 0
	}
	s.must(lab.Eventually(limit, func() error {
		var ok bool
		output, ok = s.try(commands)
		if ok && wanted.accepts(output) {
			return nil
		}
		// The nodes need the CPUs.
		time.Sleep(time.Second)
		return fmt.Errorf("want success, %q and the page's sample, if any, from:\n%s\nGot success %t and:\n%s",
			wanted.shows, commands, ok, output)
	}))
	return output
}

// routeChangesBy returns what "ip monitor" has printed meanwhile.
func (s session) routeChangesBy(change func()) string {
	s.Helper()
	before := s.run("cat route-changes")
	change()
	return strings.TrimPrefix(s.run("cat route-changes"), before)
}

func lostRoute(changes string) bool { return strings.Contains(changes, "Deleted 203.0.113.10 ") }
