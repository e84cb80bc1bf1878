package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// sample is repeated measurements of one thing.
type sample []float64

func (s *sample) add(value float64)     { *s = append(*s, value) }
func (s *sample) since(begun time.Time) { s.add(time.Since(begun).Seconds()) }

func (s sample) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(0, int(math.Ceil(q*float64(len(s))))-1)]
}

func (s sample) median() float64 { return s.quantile(0.5) }

// format gives the median, and the 10th to the 90th percentile.
func (s sample) format(unit func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", unit(s.median()), unit(s.quantile(0.1)), unit(s.quantile(0.9)))
}

func seconds(value float64) string {
	if value < 1 {
		return fmt.Sprintf("%.3g ms", value*1000)
	}
	return fmt.Sprintf("%.1f s", value)
}

func mebibytes(value float64) string { return fmt.Sprintf("%.1f MiB", value) }
func perSecond(value float64) string { return fmt.Sprintf("%.0f/s", value) }
func multiple(value float64) string  { return fmt.Sprintf("%.2f", value) }
func percent(value float64) string   { return fmt.Sprintf("%.1f%%", value) }

func times(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.0f", ratio)
	}
	return multiple(ratio)
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func table(titles ...string) {
	fmt.Println()
	row(titles...)
	fmt.Println("|---|" + strings.Repeat("--:|", len(titles)-1))
}

type figure struct {
	title string
	of    func(*result) sample
	unit  func(float64) string
}

func worst(s sample) sample { return sample{s.quantile(0.99)} }

var (
	coldStart = figure{"Cold start until all is served", func(r *result) sample { return r.coldStart }, seconds}
	remote    = figure{"A remote endpoint's change", func(r *result) sample { return r.remote.whole }, seconds}
	local     = figure{"A local endpoint's change", func(r *result) sample { return r.local.whole }, seconds}
	created   = figure{"A new Service", func(r *result) sample { return r.created.whole }, seconds}
	cpu       = figure{"CPU for each change", func(r *result) sample { return r.cpuPerChange }, seconds}
	memory    = figure{"Anonymous memory after the start", func(r *result) sample { return r.memory }, mebibytes}
	inUse     = figure{"Anonymous memory after the changes", func(r *result) sample { return r.memoryInUse }, mebibytes}
	latency   = figure{"Time to connect", func(r *result) sample { return r.latency }, seconds}
	rate      = figure{"Connections, one at a time", func(r *result) sample { return r.connectionRate }, perSecond}

	relativeLatency = figure{
		"Time to connect, as a multiple of the control's",
		func(r *result) sample { return r.relativeLatency },
		multiple,
	}
	relativeRate = figure{
		"Connections, as a multiple of the control's",
		func(r *result) sample { return r.relativeRate },
		multiple,
	}

	shared = []figure{coldStart, remote, cpu, memory, inUse, latency, relativeLatency, rate, relativeRate}
	ours   = []figure{
		{"A remote change's API call", func(r *result) sample { return r.remote.call }, seconds},
		{
			"A remote change, as a multiple of its API call",
			func(r *result) sample { return r.remote.relative() },
			multiple,
		},
		local,
		{
			"A local change, as a multiple of its API call",
			func(r *result) sample { return r.local.relative() },
			multiple,
		},
		created,
		{"A new Service's API call", func(r *result) sample { return r.created.call }, seconds},
		{"A UDP flow older than its Service", func(r *result) sample { return r.earlyFlow }, seconds},
		{"A UDP flow whose pod is replaced", func(r *result) sample { return r.movedFlow }, seconds},
		{
			"Either UDP flow, the slowest",
			func(r *result) sample { return sample{slices.Concat(r.earlyFlow, r.movedFlow).quantile(1)} },
			seconds,
		},
		{
			"Until the route is gone, 99th percentile",
			func(r *result) sample { return worst(r.routeGone.whole) },
			seconds,
		},
		{
			"Until the health port says 503, 99th percentile",
			func(r *result) sample { return worst(r.healthFailing.whole) },
			seconds,
		},
		{
			"A withdrawal's API call, 99th percentile",
			func(r *result) sample { return worst(r.routeGone.call) },
			seconds,
		},
		{
			"Until the route is gone, the slowest",
			func(r *result) sample { return sample{r.routeGone.whole.quantile(1)} },
			seconds,
		},
		{"Share of a core when idle", func(r *result) sample { return r.idle }, percent},
	}
)

func (f figure) cell(r *result) string {
	if s := f.of(r); len(s) > 1 {
		return s.format(f.unit)
	}
	return f.unit(f.of(r)[0])
}

func printComparison(us *result, others []*result) {
	table(fmt.Sprint("At ", us.size, " Services"), us.name, others[0].name, others[1].name, "Against the better")
	for _, f := range shared {
		first, second, own := f.of(others[0]).median(), f.of(others[1]).median(), f.of(us).median()
		ratio := min(first, second) / own
		if f.title == rate.title || f.title == relativeRate.title {
			ratio = own / max(first, second)
		}
		row(f.title, f.cell(us), f.cell(others[0]), f.cell(others[1]), times(ratio)+" times as good")
	}
	fmt.Println("\nIn an emulated guest, starting a process is very slow. " +
		"That counts against kube-proxy, which starts some for each change.")
	table("A cold start's kernel writes", "Fairlead", "A bare loop", "Ratio")
	row("Time", us.kernelWrites.format(seconds), us.floor.format(seconds),
		multiple(us.kernelWrites.median()/us.floor.median()))
}

func printAlone(r *result) {
	table(fmt.Sprint("At ", r.size, " Services, natively"), r.name)
	for _, f := range shared {
		row(f.title, f.cell(r))
	}
}

func printCurve(curve []*result) {
	small, middle, large := curve[0], curve[1], curve[2]
	table("Fairlead, by the number of Services",
		fmt.Sprint(small.size), fmt.Sprint(middle.size), fmt.Sprint(large.size), "Last to first")
	for _, f := range slices.Concat(shared, ours) {
		growth := f.of(large).median() / f.of(small).median()
		row(f.title, f.cell(small), f.cell(middle), f.cell(large), multiple(growth))
	}
	fmt.Printf("\n```mermaid\nxychart-beta\n  title \"A remote endpoint, a local endpoint, and a new Service\"\n"+
		"  x-axis Services [\"%d\", \"%d\", \"%d\"]\n  y-axis \"ms until a packet shows it\" 0 --> %.0f\n",
		small.size, middle.size, large.size, 2000*large.created.whole.median())
	for _, f := range []figure{remote, local, created} {
		fmt.Printf("  line [%.1f, %.1f, %.1f]\n",
			1000*f.of(small).median(), 1000*f.of(middle).median(), 1000*f.of(large).median())
	}
	fmt.Println("```")
}
