package main

import (
	"fmt"
	"strings"
)

// report prints the median of some whole runs, with their range.
type report struct{ lab, native []record }

func sizesOfCurve() []int { return []int{*compared / curveStep, *compared, *compared * curveStep} }

func (r report) print() {
	place := "on the machine's own kernel"
	if r.lab[0].InGuest {
		place = "in a guest"
	}
	fmt.Printf("Each figure is the median of %d whole runs, with their range. Unless marked native, it is from the lab, %s.\n",
		len(r.lab), place)
	r.printTargets()
	r.printComparison()
	r.printNative()
	r.printCurve()
	r.printPath()
	printTable(r.lab, "Work and repair", []string{fairlead.at(*compared)},
		restartWrites, endpointWrites, noisePasses, rulesRepair, routesRepair)
	printTable(r.native, "The Node watch, natively", nodeSubjects(),
		nodesRead, memory, heartbeatCPU, heartbeatBytes, metadataBytes, clusterBandwidth)
	printTable(r.native, "The allocator, natively", allocatorSubjects(), eachAssignment, memory)
}

// target is a figure that has a bound.
type target struct {
	title   string
	reading reading
	unit    func(float64) string
	atLeast bool
	bound   float64
}

func targets() []target {
	own, large := fairlead.at(*compared), fairlead.at(*compared*curveStep)
	better := least(of(nftables.at(*compared), coldStart), of(ipvs.at(*compared), coldStart))
	share := func(value float64) string { return fmt.Sprintf("%.0f%%", 100*value) }
	urgentWrites := reading(func(r record) float64 { return of(large, urgentServed)(r) - of(large, beforeWrites)(r) })
	atOwn, atLarge := fmt.Sprint(", at ", *compared), fmt.Sprint(", at ", *compared*curveStep)
	return []target{
		{"Times as fast to start as the better kube-proxy mode" + atOwn, better.over(of(own, coldStart)), times, true, 10},
		{"Times as long to start ten times as many", of(large, coldStart).over(of(own, coldStart)), multiple, false, 11},
		{"A start's writes, against a batched bare loop" + atOwn, of(own, kernelWrites).over(of(own, floor)), multiple, false, 1.3},
		{"Share of the start until DNS and the load balancer IPs" + atLarge, of(large, urgentServed).over(of(large, coldStart)), share, false, 0.2},
		{"The same, counted from the first write", urgentWrites.over(of(large, kernelWrites)), share, false, 0.2},
		{"Repair after `ipvsadm --clear`, in cold starts" + atLarge, of(large, serversRepair).over(of(large, coldStart)), multiple, false, 2},
		{"The same, until DNS and the load balancer IPs", of(large, urgentRepair).over(of(large, coldStart)), multiple, false, 2},
		{"Memory after the start" + atLarge, of(large, memory), mebibytes, false, 60},
		{"Share of a core when idle" + atOwn, of(own, idleShare), percent, false, 2},
		{"Share of a core when idle" + atLarge, of(large, idleShare), percent, false, 2},
		{"Connections a second, against the nftables mode", of(own, relativeRate).over(of(nftables.at(*compared), relativeRate)), multiple, true, 1},
	}
}

func (r report) printTargets() {
	table("Target", "Measured", "Wanted", "Met")
	for _, t := range targets() {
		measured := t.reading.in(r.lab)
		wanted, met := "at most ", measured.median() <= t.bound
		if t.atLeast {
			wanted, met = "at least ", measured.median() >= t.bound
		}
		verdict := "no"
		if met {
			verdict = "yes"
		}
		row(t.title, measured.overRuns(t.unit), wanted+t.unit(t.bound), verdict)
	}
}

func printTable(runs []record, title string, subjects []string, measures ...measure) {
	table(append([]string{title}, subjects...)...)
	for _, m := range measures {
		cells := []string{string(m)}
		for _, subject := range subjects {
			cell := ""
			if _, measured := runs[0].Subjects[subject][m]; measured {
				cell = of(subject, m).in(runs).overRuns(m.unit())
			}
			cells = append(cells, cell)
		}
		row(cells...)
	}
}

func (r report) printComparison() {
	subjects := []string{fairlead.at(*compared), nftables.at(*compared), ipvs.at(*compared)}
	printTable(r.lab, "Beside kube-proxy", subjects,
		coldStart, remoteChange, cpuPerChange, memory, memoryInUse, relativeLatency, relativeRate)
	if r.lab[0].InGuest {
		fmt.Println("\nEmulation makes starting a process very slow, and kube-proxy starts some for each change.",
			"Go by the native times.")
	}
}

// printNative is needed only where the lab itself is not native.
func (r report) printNative() {
	if !r.lab[0].InGuest {
		return
	}
	printTable(r.native, "Natively", []string{withoutIPVS.at(*compared), nftables.at(*compared)},
		coldStart, remoteChange, cpuPerChange)
	own := fairlead.at(*compared)
	inIPVS := of(own, ipvsWrites).over(of(own, coldStart)).in(r.lab)
	fmt.Printf("\nFairlead's column leaves out the IPVS writes, which are %s of its emulated start.\n",
		inIPVS.overRuns(func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }))
}

func (r report) printCurve() {
	var subjects, axis []string
	for _, size := range sizesOfCurve() {
		subjects = append(subjects, fairlead.at(size))
		axis = append(axis, fmt.Sprintf(`"%d"`, size))
	}
	printTable(r.lab, "Cost against size", subjects,
		coldStart, urgentServed, beforeWrites, kernelWrites, ipvsWrites, floor, serversRepair, urgentRepair,
		memory, peakMemory, memoryInUse, idleShare,
		remoteChange, remoteRelative, cpuPerChange, localChange, localRelative, newService, newServiceCall,
		earlyFlow, movedFlow, routeGone, healthFailing, relativeLatency, relativeRate)

	fmt.Printf("\n```mermaid\nxychart-beta\n  title \"A start: until DNS and load balancer IPs (bars), and all (line)\"\n"+
		"  x-axis Services [%s]\n  y-axis Seconds\n", strings.Join(axis, ", "))
	for _, series := range []struct {
		shape string
		measure
	}{{"bar", urgentServed}, {"line", coldStart}} {
		var points []string
		for _, subject := range subjects {
			points = append(points, fmt.Sprintf("%.1f", of(subject, series.measure).in(r.lab).median()))
		}
		fmt.Printf("  %s [%s]\n", series.shape, strings.Join(points, ", "))
	}
	fmt.Println("```")
}

func (r report) printPath() {
	table("Where a connection's time goes", string(relativeLatency), string(relativeRate))
	for _, step := range pathSteps {
		row(step.title, of(step.title, relativeLatency).in(r.lab).overRuns(multiple),
			of(step.title, relativeRate).in(r.lab).overRuns(multiple))
	}
}
