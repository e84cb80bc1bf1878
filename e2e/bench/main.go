// Bench measures Fairlead beside the real kube-proxy, in the lab and natively, and prints Markdown.
// With -withdrawals it measures how soon a busy agent withdraws a VIP, with -hand-back what moved
// connections feel, and with -layer2 a dead node's failover. Run it from the top of the repository.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

const (
	// timeout bounds every wait.
	timeout = 10 * time.Minute
	// curveStep is the factor between the curve's sizes.
	curveStep = 10
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		os.Exit(exitCode(runWithoutIPVS(os.Args[2:])))
	}
	if err := parseFlags(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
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
