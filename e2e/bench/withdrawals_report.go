package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// sign is one of the times in a withdrawal.
type sign func(withdrawal) time.Duration

var (
	untilRouteGone sign = func(w withdrawal) time.Duration { return w.route }
	until503       sign = func(w withdrawal) time.Duration { return w.health }
	untilWritten   sign = func(w withdrawal) time.Duration { return w.call }
)

func (s sign) of(taken []withdrawal) sample {
	var all sample
	for _, w := range taken {
		all.add(s(w).Seconds())
	}
	return all
}

func boundedSeconds(value float64) string {
	if value >= maxWithdrawal.Seconds() {
		return "over " + seconds(value)
	}
	return seconds(value)
}

func printWithdrawals(size int, results []loadResult) {
	table(fmt.Sprintf("A withdrawal at %d Services, 99th percentile", size), "Samples",
		"Route gone", "Times idle", "503", "Times idle", "API call", "Times idle", "Slowest route")
	printLoad("Idle", results, func(r loadResult) []withdrawal { return r.idle })
	printLoad("During a bulk write", results, func(r loadResult) []withdrawal { return r.bulk })
	printLoad("During a repair", results, func(r loadResult) []withdrawal { return r.repair })
	if *duringAudit {
		printLoad("During the audit of a large Service", results, func(r loadResult) []withdrawal { return r.audit })
	}

	var lastLostRoute, withdrawn, firstPass sample
	lost := 0
	for _, r := range results {
		lastLostRoute.add(r.lastLostRoute.Seconds())
		withdrawn.add(r.restart.withdrawn.Seconds())
		firstPass.add(r.restart.firstPass.Seconds())
		lost += r.restart.liveRoutesLost
	}
	table(fmt.Sprintf("A cleared table at %d Services", size), "From the audit's finding")
	row("Until the last of its routes is gone", lastLostRoute.overRuns(seconds))
	table(fmt.Sprintf("A graceful restart at %d Services", size), "From the agent's start")
	row("Until the route of a VIP that died meanwhile is gone", withdrawn.overRuns(seconds))
	row("Until the first pass is over", firstPass.overRuns(seconds))
	row("Live VIPs that lost their route", fmt.Sprint(lost))
}

// printLoad compares each run with its own idle samples, since the machine's speed drifts.
func printLoad(title string, results []loadResult, during func(loadResult) []withdrawal) {
	var counts []string
	for _, r := range results {
		counts = append(counts, fmt.Sprint(len(during(r))))
	}
	cells := []string{title, strings.Join(counts, ", ")}
	for _, s := range []sign{untilRouteGone, until503, untilWritten} {
		var percentiles, ratios sample
		for _, r := range results {
			if len(during(r)) == 0 || len(r.idle) == 0 {
				continue
			}
			percentile := s.of(during(r)).quantile(0.99)
			percentiles.add(percentile)
			ratios.add(percentile / s.of(r.idle).quantile(0.99))
		}
		cells = append(cells, percentiles.overRuns(boundedSeconds), ratios.overRuns(times))
	}
	row(append(cells, slowestRoutes(results, during).overRuns(boundedSeconds))...)
}

// slowestRoutes shows what a percentile hides: samples are taken one at a time, so a long delay hits only one.
func slowestRoutes(results []loadResult, during func(loadResult) []withdrawal) sample {
	var slowest sample
	for _, r := range results {
		if len(during(r)) > 0 {
			slowest.add(slices.Max(untilRouteGone.of(during(r))))
		}
	}
	return slowest
}
