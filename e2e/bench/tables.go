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
	fmt.Printf("Each figure is the median of %d whole runs, with their range. "+
		"Unless marked native, it is from the lab, %s.\n", len(r.lab), place)
	r.printTargets()
	r.printComparison()
	r.printCurve()
	r.printPath()
	printTable(r.lab, "Work and repair", []string{fairlead.at(*compared)},
		restartWrites, endpointWrites, noisePasses, rulesRepair, routesRepair)
	r.printNative()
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

func (r report) printNative() {
	printTable(r.native, "Natively", []string{withoutIPVS.at(*compared), nftables.at(*compared)},
		coldStart, remoteChange, cpuPerChange)
	fmt.Println("\nFairlead's column also leaves out its checks of the host and its listeners.",
		"Its times end when it logs the last write, and kube-proxy's when packets show it.")
	if len(r.lab) > 0 {
		own := fairlead.at(*compared)
		inIPVS := of(own, ipvsWrites).over(of(own, coldStart)).in(r.lab)
		fmt.Printf("The IPVS writes are %s of its start in the lab.\n", inIPVS.overRuns(share))
	}
	printTable(r.native, "The Node watch, natively", nodeSubjects(),
		nodesRead, memory, restingBytes, heartbeatBytes, cordonBytes, steadyBandwidth, busyBandwidth, summarizerMemory)
	printTable(r.native, "The allocator, natively", allocatorSubjects(), eachAssignment, allocatorMemory)
}

func (r report) printCurve() {
	var subjects, axis []string
	for _, size := range sizesOfCurve() {
		subjects = append(subjects, fairlead.at(size))
		axis = append(axis, fmt.Sprintf(`"%d"`, size))
	}
	printTable(r.lab, "Cost against size", subjects,
		coldStart, urgentServed, beforeWrites, kernelWrites, ipvsWrites,
		quietWrites, quietIPVS, floor, floorIPVS,
		serversRepair, urgentRepair,
		memory, peakMemory, memoryInUse, idleShare,
		remoteChange, remoteRelative, cpuPerChange, localChange, localRelative, newService, newServiceCall,
		earlyFlow, movedFlow, routeGone, healthFailing, relativeLatency, relativeRate)

	fmt.Printf("\n```mermaid\nxychart-beta\n  title \"Until DNS and the VIPs (bars), and all (line), are served\"\n"+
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
