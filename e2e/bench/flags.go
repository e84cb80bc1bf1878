package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	native   = flag.Bool("native", false, "measure only what needs no IPVS, on the machine's own kernel")
	once     = flag.Bool("once", false, "make one whole run, and print JSON; for tables, use -repeats 1")
	compared = flag.Int("services", 2000,
		"the size at which the proxies are compared, a multiple of 1000; the curve has a tenth of it and ten times it")

	withdrawals = flag.Bool("withdrawals", false,
		"measure only withdrawals: idle, during a bulk write, a repair and an audit, and after a restart")
	sizes         = sizeList{2000, 20_000}
	repeats       = flag.Int("repeats", 3, "the number of runs")
	samples       = flag.Int("samples", 150, "with -withdrawals, the samples that a run wants of each kind")
	samplingLimit = flag.Duration("limit", time.Minute,
		"with -withdrawals, how long a run tries to get them; for an audit, it tries for ten minutes")
	duringAudit = flag.Bool("audit", true, "with -withdrawals, false leaves out the audit, which takes the longest")
	beside      = flag.String("beside", "", "with -withdrawals, the absolute path of a build to compare with")

	handBack = flag.Bool("hand-back", false, "measure only hand-back: moved connections, and its cost to the others")
	crowd    = flag.Int("connections", 10_000, "with -hand-back, the most connections that are moved at once")

	layer2     = flag.Bool("layer2", false, "measure only the failover of layer 2 VIPs, beside MetalLB's speaker")
	layer2VIPs = flag.Int("vips", 1000, "with -layer2, the most addresses on the segment; half are IPv6")
)

// mode is a flag that chooses what is measured, with the other flags that it reads.
type mode struct {
	flag  string
	reads []string
}

// modes ends with the one that needs no flag.
var modes = []mode{
	{"withdrawals", []string{"repeats", "sizes", "samples", "limit", "audit", "beside"}},
	{"hand-back", []string{"repeats", "connections"}},
	{"layer2", []string{"repeats", "vips", "native"}},
	{"once", []string{"services", "native"}},
	{"", []string{"repeats", "services", "native"}},
}

// parseFlags refuses at once what would otherwise show only after a long run of the wrong thing.
func parseFlags() error {
	flag.Var(&sizes, "sizes", "with -withdrawals, the numbers of Services: multiples of 100, separated by commas")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("%q follows no flag that takes a value; see -h", flag.Arg(0))
	}
	const unit = curveStep * sampleEvery
	if !isMultiple(*compared, unit) {
		return fmt.Errorf("-services %d is not a positive multiple of %d", *compared, unit)
	}
	if *repeats < 1 {
		return fmt.Errorf("-repeats %d is not positive", *repeats)
	}
	return checkAllAreRead(givenFlags(flag.CommandLine))
}

// givenFlags leaves out a switch that is off by default and is given as false, since it chooses no mode.
func givenFlags(flags *flag.FlagSet) []string {
	var given []string
	flags.Visit(func(f *flag.Flag) {
		if f.DefValue != "false" || f.Value.String() != "false" {
			given = append(given, f.Name)
		}
	})
	return given
}

// checkAllAreRead refuses a flag that the chosen mode would ignore.
func checkAllAreRead(flags []string) error {
	chosen := modes[slices.IndexFunc(modes, func(m mode) bool {
		return m.flag == "" || slices.Contains(flags, m.flag)
	})]
	for _, name := range flags {
		if name != chosen.flag && !slices.Contains(chosen.reads, name) {
			return fmt.Errorf("-%s has no effect here; this benchmark takes -%s, and -h describes the others",
				name, strings.Join(chosen.reads, ", -"))
		}
	}
	return nil
}

// sizeList is a flag's numbers of Services.
type sizeList []int

func (l *sizeList) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*l), "[]"), " ", ",")
}

func (l *sizeList) Set(text string) error {
	*l = nil
	for field := range strings.SplitSeq(text, ",") {
		size, err := strconv.Atoi(field)
		if err != nil || !isMultiple(size, sampleEvery) {
			return fmt.Errorf("%q is not a positive multiple of %d", field, sampleEvery)
		}
		*l = append(*l, size)
	}
	return nil
}

// isMultiple checks a size: the last Service must be one of those that have real pods.
func isMultiple(size, of int) bool { return size > 0 && size%of == 0 }
