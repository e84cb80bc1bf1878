package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

// specTimeout is twice what the rolling updates take.
const specTimeout = 45 * time.Minute

// runSpecs runs the dual-stack specs on a dual-stack cluster, and the others on an IPv4 one.
func runSpecs(ctx context.Context, p proxy, specs []spec, chosen options) error {
	for _, dualStack := range []bool{false, true} {
		part := slices.DeleteFunc(slices.Clone(specs), func(s spec) bool { return s.dualStack() != dualStack })
		if len(part) == 0 {
			continue
		}
		fmt.Fprintf(os.Stderr, "upstream: %d specs to run against %s (dual stack: %t)\n", len(part), p, dualStack)
		c, err := startCluster(ctx, p, dualStack)
		if err != nil {
			return err
		}
		r := runner{cluster: c, proxy: p, results: chosen.results}
		if err := errors.Join(r.runAll(ctx, part, chosen.jobs), c.Stop()); err != nil {
			return err
		}
	}
	return nil
}

type runner struct {
	cluster *cluster.Cluster
	proxy   proxy
	results results
}

func (r runner) runAll(ctx context.Context, specs []spec, jobs int) error {
	for _, batch := range batches(specs) {
		if err := r.runTogether(ctx, batch, jobs); err != nil {
			return err
		}
	}
	return nil
}

// batches groups the specs that may run at the same time.
func batches(specs []spec) [][]spec {
	var alone [][]spec
	var slow, quick, rollingUpdates []spec
	for _, s := range specs {
		switch {
		case s.has("Serial") || s.has("Disruptive"):
			alone = append(alone, []spec{s})
		case strings.Contains(s.name, "disruption during rolling update"):
			// They count refusals, and their pods have no readiness probe. On an emulated node that other specs
			// keep busy, a pod is Ready long before it listens.
			rollingUpdates = append(rollingUpdates, s)
		case s.has("Slow"):
			slow = append(slow, s)
		default:
			quick = append(quick, s)
		}
	}
	// The slow ones first, so that none is left to run by itself.
	return append(alone, slices.Concat(slow, quick), rollingUpdates)
}

func (r runner) runTogether(ctx context.Context, specs []spec, jobs int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs)
	for _, s := range specs {
		group.Go(func() error { return r.runOne(ctx, s) })
	}
	return group.Wait()
}

// runOne saves the spec's result. It returns an error only if there is none.
func (r runner) runOne(ctx context.Context, s spec) error {
	began := time.Now()
	logPath := r.results.path(r.proxy, s, "log")
	reportPath := r.results.path(r.proxy, s, "report")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	cmd := r.cluster.Command(ctx, tools.UpstreamSuite,
		"--provider=skeleton",
		"--num-nodes="+strconv.Itoa(len(r.cluster.Nodes)),
		"--ginkgo.focus="+regexp.QuoteMeta(s.name)+"$",
		"--ginkgo.timeout="+specTimeout.String(),
		"--ginkgo.json-report="+reportPath,
		"--ginkgo.v", "--ginkgo.silence-skips", "--ginkgo.no-color")
	cmd.Stdout = log
	cmd.Stderr = log
	runErr := errors.Join(cmd.Run(), log.Close())

	how, reason, err := verdict(reportPath, s)
	// The suite also fails when its own set-up does, and then skips the spec.
	if err != nil || (runErr != nil && how != failed) {
		return fmt.Errorf("%s did not run; see %s: %w", s.name, logPath, errors.Join(err, runErr))
	}
	if how != passed {
		if err := r.cluster.Check(ctx); err != nil {
			return fmt.Errorf("%s has no result, since the cluster broke: %w", s.name, err)
		}
	}
	fmt.Fprintf(os.Stderr, "%s: %s in %s: %s\n", r.proxy, how, time.Since(began).Round(time.Second), s.title())
	return errors.Join(r.results.save(r.proxy, s, how, reason), os.Remove(reportPath))
}

func verdict(reportPath string, s spec) (outcome, string, error) {
	reports, err := readReport(reportPath)
	if err != nil {
		return noResult, "", err
	}
	for _, report := range reports {
		switch {
		case report.name() != s.name:
		case report.State == string(passed):
			return passed, "", nil
		case report.State != string(skipped):
			return failed, report.Failure.Message, nil
		case report.Failure.Message != "": // a spec that the focus missed has no message
			return skipped, report.Failure.Message, nil
		}
	}
	return noResult, "", errors.New("the report does not have it")
}
