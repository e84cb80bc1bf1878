package main

import (
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARunGoesOnWhereItStopped(t *testing.T) {
	good, bad, fresh := spec{name: "good"}, spec{name: "bad"}, spec{name: "fresh"}
	all := []spec{good, bad, fresh, {name: "needs an Internet connection"}}
	r := results{dir: t.TempDir()}
	must(t, r.save(fairlead, good, passed, ""))
	must(t, r.save(fairlead, bad, failed, "no answer"))
	for _, c := range []struct {
		proxy proxy
		again bool
		want  []spec
	}{
		{fairlead, false, []spec{fresh}},
		{fairlead, true, []spec{good, bad, fresh}},
		{control, false, []spec{bad}},
	} {
		got, err := r.due(c.proxy, all, c.again)
		must(t, err)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s, again %t: %v are due, want %v", c.proxy, c.again, got, c.want)
		}
	}
}

func TestTheTableHidesNoFailure(t *testing.T) {
	flaky := spec{name: "[sig-network] Services flaky [Conformance]", group: "Services"}
	broken := spec{name: "[sig-network] Services broken", group: "Services"}
	r := results{dir: t.TempDir(), build: "v1"}
	must(t, r.save(fairlead, flaky, failed, "late"))
	must(t, r.save(fairlead, flaky, passed, ""))
	must(t, r.save(fairlead, broken, failed, "a | b\nmore"))
	must(t, r.save(control, broken, passed, ""))
	rows, err := r.rows([]spec{flaky, broken, {name: "not run", group: "Conntrack"}})
	must(t, err)
	got := table(rows)
	for _, want := range []string{
		`Passed only at try 2: "Services flaky"`,
		`**Failed** "Services broken": a \| b (kube-proxy: passed)`,
		"| Conntrack | 1 | 0 | 0 | 0 | **1 not run yet** |",
		"| **All** | 3 | 1 | 1 | 0 | **1 not run yet** |",
		"| Of those, Conformance | 1 | 1 | 0 | 0 |  |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the table lacks %s:\n%s", want, got)
		}
	}
}

func TestWhatTheControlExcuses(t *testing.T) {
	for _, c := range []struct {
		name    string
		control outcome
		fault   bool
	}{
		{"Services a", failed, false},
		{"Services a", passed, true},
		{"Services a", noResult, true},
		{"Services a [Conformance]", failed, true},
		{"LoadBalancers should have session affinity", failed, true},
	} {
		r := row{spec: spec{name: c.name}, fairlead: result{Outcome: failed}, control: result{Outcome: c.control}}
		if r.isFault() != c.fault {
			t.Errorf("%s, with the control %q: a fault is %t", c.name, c.control, !c.fault)
		}
	}
}

func TestShardsCoverEachSpecOnce(t *testing.T) {
	all := []spec{{name: "a"}, {name: "b"}, {name: "c"}}
	var first, second shard
	must(t, first.Set("1/2"))
	must(t, second.Set("2/2"))
	if !slices.Equal(slices.Concat(first.of(all), second.of(all)), []spec{all[0], all[2], all[1]}) {
		t.Errorf("the shards are %v and %v", first.of(all), second.of(all))
	}
	for _, text := range []string{"0/2", "3/2", "2"} {
		if new(shard).Set(text) == nil {
			t.Errorf("%s is taken for a shard", text)
		}
	}
}

func TestSpecsThatOthersDisturbRunApart(t *testing.T) {
	quick := spec{name: "quick"}
	slow := spec{name: "long [Slow]"}
	serial := spec{name: "restarts [Serial]"}
	rolling := spec{name: "should not have connectivity disruption during rolling update [Slow]"}
	got := batches([]spec{rolling, quick, slow, serial})
	want := [][]spec{{serial}, {slow, quick}, {rolling}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the batches are %v, want %v", got, want)
	}
}
