// Bench measures Fairlead beside the real kube-proxy, in the lab and natively, and prints Markdown.
// With -withdrawals it measures how soon a busy agent withdraws a VIP, with -hand-back what moved
// connections feel, and with -layer2 a dead node's failover. Run it from the top of the repository.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

var (
	native   = flag.Bool("native", false, "measure only what needs no IPVS, on the machine's own kernel")
	once     = flag.Bool("once", false, "make one whole run, and print its figures as JSON")
	compared = flag.Int("services", 2000,
		"the size at which the proxies are compared; the curve has a tenth of it and ten times it")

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

const (
	// timeout bounds every wait.
	timeout = 10 * time.Minute
	// curveStep is the factor between the curve's sizes.
	curveStep = 10
)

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

func main() {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		os.Exit(exitCode(runWithoutIPVS(os.Args[2:])))
	}
	flag.Var(&sizes, "sizes", "with -withdrawals, the numbers of Services, separated by commas")
	flag.Parse()
	const unit = curveStep * sampleEvery
	if !isMultiple(*compared, unit) {
		fmt.Fprintf(os.Stderr, "bench: -services %d is not a positive multiple of %d\n", *compared, unit)
		os.Exit(2)
	}
	if *repeats < 1 {
		fmt.Fprintf(os.Stderr, "bench: -repeats %d is not positive\n", *repeats)
		os.Exit(2)
	}
	if !*once && !*withdrawals && !*handBack && !*layer2 {
		os.Exit(exitCode(compare()))
	}
	options := []lab.Option{lab.WithPackages("ipvsadm"), lab.KubeProxyPackages()}
	if *native || *layer2 {
		options = append(options, lab.WithoutIPVS())
	}
	if *layer2 {
		options = append(options, withMetalLBIfItBuilds)
	}
	os.Exit(lab.Main(func(l *lab.Lab) int { return exitCode(measureIn(l)) }, options...))
}

func exitCode(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 1
	}
	return 0
}

func compare() (err error) {
	var r report
	r.native, err = runWhole("-native")
	if err != nil {
		return err
	}
	if *native {
		r.printNative()
		return nil
	}
	r.lab, err = runWhole()
	if err == nil {
		r.print()
	}
	return err
}

func measureIn(l *lab.Lab) error {
	b, err := newBench(context.Background(), l)
	var found record
	switch {
	case err != nil:
		return err
	case *handBack:
		return b.measureHandBack()
	case *layer2:
		return b.measureLayer2()
	case *withdrawals:
		return b.measureWithdrawals()
	case *native:
		err = b.measureNatively(&found)
	default:
		err = b.measureCurve(&found)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(found)
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s bench: %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
