package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	gracefulRestart = "--bgp-graceful-restart"
	// largeCount is the bulk writes of a run. It is fixed, since their Services stay, and slow the steps that follow.
	largeCount = 3
	// samplesPerLogRead keeps the search of the agent's log, which grows with each sample, from slowing the others.
	samplesPerLogRead = 200
	// A sample counts for the audit if it overlaps this time around the report of a large frontend.
	beforeFinding, afterFinding = 1500 * time.Millisecond, 500 * time.Millisecond
)

// loadResult is one run's withdrawals, by what the agent was doing meanwhile.
type loadResult struct {
	idle, bulk, audit, repair []withdrawal
	// lastLostRoute is the time from the audit's finding a cleared table until the router has lost the last route.
	lastLostRoute time.Duration
	restart       restartResult
}

// restartResult counts its times from the agent's start.
type restartResult struct {
	withdrawn, firstPass time.Duration
	// liveRoutesLost is how many VIPs that could be served lost their route.
	liveRoutesLost int
}

// loadRun is one agent's life on one node.
type loadRun struct {
	*prober
	program string
	agent   *lab.Agent
	large   []largeService
	loadResult
}

// measureWithdrawals prints a table for each size. Each run takes the next node, for the reason given at trashLife.
func (b *bench) measureWithdrawals() error {
	p, err := b.newProber()
	if err != nil {
		return err
	}
	programs := []string{lab.Binary()}
	if *beside != "" {
		programs = append(programs, *beside)
	}
	turn, lost := 0, 0
	for _, size := range slices.Sorted(slices.Values(sizes)) {
		if err := b.grow(size); err != nil {
			return err
		}
		results := map[string][]loadResult{}
		for _, program := range slices.Repeat(programs, *repeats) {
			b.moveTo(b.Nodes[turn%len(b.Nodes)])
			turn++
			run := &loadRun{prober: p, program: program}
			if err := run.measure(); err != nil {
				return err
			}
			results[program] = append(results[program], run.loadResult)
			lost += run.restart.liveRoutesLost
		}
		for _, program := range programs {
			if program == *beside {
				fmt.Printf("\nThe same for %s:\n", program)
			}
			printWithdrawals(size, results[program])
		}
	}
	if lost > 0 {
		return fmt.Errorf("%d live VIPs lost their route in a graceful restart", lost)
	}
	return nil
}

// measure keeps to this order. An audit's round covers what was there when it began, so the restart comes between the
// large Services and their audit. The repair is last, since its end can be minutes away.
func (r *loadRun) measure() error {
	steps := []struct {
		name string
		run  func() error
	}{
		{"cold start", r.startCold},
		{"idle", r.sampleIdle},
		{"bulk write", r.sampleBulkWrites},
		{"restart", r.timeRestart},
		{"audit", r.sampleAudit},
		{"repair", r.sampleRepair},
		{"wipe", r.finish},
	}
	for _, step := range steps {
		progress("withdrawals at %d Services on %s: %s", r.size, r.node.Name, step.name)
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func (r *loadRun) startAgent() (*lab.Agent, error) {
	return r.node.StartAgentFrom(r.program, append(r.Router.PeerFlags(), gracefulRestart)...)
}

func (r *loadRun) startCold() error {
	err := r.setReady(true, r.all...)
	if err != nil {
		return err
	}
	r.agent, err = r.startAgent()
	if err != nil {
		return err
	}
	if _, err := awaitFirstPass(r.agent); err != nil {
		return err
	}
	return r.awaitAllRoutes()
}

func (r *loadRun) awaitAllRoutes() error {
	return r.routes.awaitCount(r.size/balancerEvery + len(r.all))
}

// sampleIdle takes twice the samples, as every ratio rests on them.
func (r *loadRun) sampleIdle() (err error) {
	r.idle, err = r.sampleWhile(time.Now().Add(*samplingLimit), func(taken []withdrawal) (bool, error) {
		return len(taken)/2 < *samples, nil
	})
	logSamples(r.idle)
	return err
}

func (r *loadRun) sampleBulkWrites() error {
	for range largeCount {
		if err := r.sampleBulkWrite(); err != nil {
			return err
		}
	}
	logSamples(r.bulk)
	return nil
}

// sampleBulkWrite samples from a new Service's first real server in the kernel until its last.
func (r *loadRun) sampleBulkWrite() error {
	if err := r.restore(timeout); err != nil {
		return err
	}
	large, err := r.createLarge(len(r.large))
	if err != nil {
		return err
	}
	r.large = append(r.large, large)
	if err := r.awaitRealServers(large, 1); err != nil {
		return err
	}
	taken, err := r.sampleWhile(time.Now().Add(*samplingLimit), func([]withdrawal) (bool, error) {
		count, err := countRealServers(r.node, large)
		return count < largeServers, err
	})
	if err != nil {
		return err
	}
	r.bulk = append(r.bulk, taken...)
	return r.awaitRealServers(large, largeServers)
}

func (r *loadRun) awaitRealServers(large largeService, atLeast int) error {
	return await(func() error {
		count, err := countRealServers(r.node, large)
		if err == nil && count < atLeast {
			return fmt.Errorf("%s has %d real servers, not %d", large.Name, count, atLeast)
		}
		return err
	})
}

// timeRestart takes a probe's pod away while no agent runs.
func (r *loadRun) timeRestart() error {
	if err := r.restore(timeout); err != nil {
		return err
	}
	if err := r.awaitAllRoutes(); err != nil {
		return err
	}
	dead, killed := r.all[0], time.Now()
	if err := r.agent.Kill(); err != nil {
		return err
	}
	err := r.setReady(false, dead)
	if err != nil {
		return err
	}
	begun := time.Now()
	r.agent, err = r.startAgent()
	if err != nil {
		return err
	}
	withdrawn, err := r.routes.awaitDeletion(dead.vip, killed, timeout)
	if err != nil {
		return err
	}
	pass, err := awaitFirstPass(r.agent)
	if err != nil {
		return err
	}
	if err := r.awaitEndOfRestart(); err != nil {
		return err
	}
	// When a later change has come through, so have all that the router made at the end of the restart.
	if err := r.restore(timeout); err != nil {
		return err
	}
	r.restart = restartResult{
		withdrawn:      withdrawn.Sub(begun),
		firstPass:      pass.Time.Sub(begun),
		liveRoutesLost: r.routes.deletedAfter(killed) - 1,
	}
	progress("withdrawn after %s, the first pass over after %s, %d live routes lost",
		seconds(r.restart.withdrawn.Seconds()), seconds(r.restart.firstPass.Seconds()), r.restart.liveRoutesLost)
	return nil
}

// awaitEndOfRestart waits until the router has dropped what the new agent did not announce again.
func (r *loadRun) awaitEndOfRestart() error {
	return await(func() error {
		state, err := r.Router.Command("show protocols all " + r.node.Name)
		if err == nil && (!strings.Contains(state, "Established") || strings.Contains(state, "restart active")) {
			return errors.New("the router still waits for the agent's routes")
		}
		return err
	})
}

// sampleAudit samples all the time, and keeps what overlaps the audit's reading of a large frontend. Among many
// frontends that is rare. It ignores the limit, since the 99th percentile of few samples is merely their slowest.
func (r *loadRun) sampleAudit() error {
	if !*duringAudit {
		return nil
	}
	if err := editWeights(r.node, r.large...); err != nil {
		return err
	}
	taken, err := r.sampleWhile(time.Now().Add(timeout), func(taken []withdrawal) (bool, error) {
		if len(taken)%samplesPerLogRead != 0 {
			return true, nil
		}
		findings := lines(r.agent.Process, repairMessage)
		return len(aroundFindings(taken, findings)) < *samples, nil
	})
	findings := lines(r.agent.Process, repairMessage)
	r.audit = aroundFindings(taken, findings)
	progress("the audit reached a large frontend %d times", len(findings))
	logSamples(r.audit)
	return err
}

func aroundFindings(taken []withdrawal, findings []line) []withdrawal {
	var around []withdrawal
	for _, w := range taken {
		overlaps := func(finding line) bool {
			return w.ended().After(finding.Time.Add(-beforeFinding)) && w.begun.Before(finding.Time.Add(afterFinding))
		}
		if slices.ContainsFunc(findings, overlaps) {
			around = append(around, w)
		}
	}
	return around
}

// sampleRepair clears the table again if a repair ends before there are enough samples.
func (r *loadRun) sampleRepair() error {
	left := *samplingLimit
	for len(r.repair) < *samples && left > 0 {
		if err := r.clearTable(); err != nil {
			return err
		}
		deadline := time.Now().Add(left)
		taken, err := r.sampleWhile(deadline, func(taken []withdrawal) (bool, error) {
			count, err := countRealServers(r.node, r.large...)
			return count < len(r.large)*largeServers && len(r.repair)+len(taken) < *samples, err
		})
		if err != nil {
			return err
		}
		r.repair = append(r.repair, taken...)
		left = time.Until(deadline)
	}
	logSamples(r.repair)
	return r.timeLostRoutes()
}

// timeLostRoutes waits for the withdrawals of the last clearing. A probe's new route is sent only after all of them.
func (r *loadRun) timeLostRoutes() error {
	probe, err := r.next(timeout)
	if err != nil {
		return err
	}
	if _, err := r.withdraw(probe); err != nil {
		return err
	}
	if err := r.restore(timeout); err != nil {
		return err
	}
	losses := r.losses()
	r.lastLostRoute = r.routes.lastDeletion(r.all).Sub(losses[len(losses)-1].Time.Time)
	if r.lastLostRoute < 0 {
		return errors.New("no route was withdrawn after the table was cleared")
	}
	return nil
}

// clearTable returns when the repair has begun.
func (r *loadRun) clearTable() error {
	// The agent withdraws the probes that it has lost, and their repair may be far back in its queue. Half of them
	// therefore get their pod only afterwards, as a fresh change.
	if err := r.restore(timeout); err != nil {
		return err
	}
	if err := r.setReady(false, r.all[:len(r.all)/2]...); err != nil {
		return err
	}
	before := len(r.losses())
	if _, err := r.node.Run("ipvsadm", "--clear"); err != nil {
		return err
	}
	return await(func() error {
		if len(r.losses()) == before {
			return errors.New("the agent has not noticed the loss")
		}
		return nil
	})
}

// losses returns the times that the audit has missed virtual servers.
func (r *loadRun) losses() []line {
	findings := lines(r.agent.Process, repairMessage)
	return slices.DeleteFunc(findings, func(finding line) bool { return finding.What != "virtual-servers" })
}

func (r *loadRun) finish() error {
	if err := errors.Join(r.agent.Kill(), r.wipe()); err != nil {
		return err
	}
	for _, large := range r.large {
		if err := r.Cluster.DeleteService(r.ctx, large.Service); err != nil {
			return err
		}
	}
	// The router would keep the routes for the restart time.
	if _, err := r.Router.Command("restart " + r.node.Name); err != nil {
		return err
	}
	return r.routes.awaitCount(0)
}

func logSamples(taken []withdrawal) {
	if len(taken) == 0 {
		progress("no samples")
		return
	}
	progress("%d samples; the route went after %s at the median, and %s at the 99th percentile", len(taken),
		seconds(untilRouteGone.of(taken).median()), seconds(untilRouteGone.of(taken).quantile(0.99)))
}
