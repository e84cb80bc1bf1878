package main

import "fmt"

// target is a figure and its bound. One that has neither bound only explains the target before it.
type target struct {
	title           string
	reading         reading
	unit            func(float64) string
	atLeast, atMost float64
}

func targets() []target {
	own, large := fairlead.at(*compared), fairlead.at(*compared*curveStep)
	atOwn, atLarge := fmt.Sprint(", at ", *compared), fmt.Sprint(", at ", *compared*curveStep)
	better := least(of(nftables.at(*compared), coldStart), of(ipvs.at(*compared), coldStart))
	return []target{{
		title:   "Times as fast to start as the better kube-proxy mode" + atOwn,
		reading: better.over(of(own, coldStart)),
		unit:    multiple,
		atLeast: 10,
	}, {
		title:   "Times as long to start ten times as many",
		reading: of(large, coldStart).over(of(own, coldStart)),
		unit:    multiple,
		atMost:  11,
	}, {
		title:   "From a start's first write to its last, against a batched bare loop" + atOwn,
		reading: of(own, quietWrites).over(of(own, floor)),
		unit:    multiple,
		atMost:  1.3,
	}, {
		title:   "The same, with no router and no garbage collection",
		reading: of(workerAlone, quietWrites).over(of(workerAlone, floor)),
		unit:    multiple,
	}, {
		title:   "That agent's calls to IPVS alone, against the same calls in the bare loop",
		reading: of(workerAlone, quietIPVS).over(of(workerAlone, floorIPVS)),
		unit:    multiple,
	}, {
		title:   "The writes of an ordinary agent" + atLarge,
		reading: of(large, quietWrites).over(of(large, floor)),
		unit:    multiple,
		atMost:  1.3,
	}, {
		title:   "Its calls to IPVS alone",
		reading: of(large, quietIPVS).over(of(large, floorIPVS)),
		unit:    multiple,
	}, {
		title:   "Share of the start until DNS and the load balancer IPs are served" + atLarge,
		reading: of(large, urgentServed).over(of(large, coldStart)),
		unit:    share,
		atMost:  0.2,
	}, {
		title:   "Share of the start until the first write",
		reading: of(large, beforeWrites).over(of(large, coldStart)),
		unit:    share,
	}, {
		title:   "Repair after `ipvsadm --clear`, in cold starts" + atLarge,
		reading: of(large, serversRepair).over(of(large, coldStart)),
		unit:    multiple,
		atMost:  2,
	}, {
		title:   "Memory after the start" + atLarge,
		reading: of(large, memory),
		unit:    mebibytes,
		atMost:  60,
	}, {
		title:   "The same, with `GOGC=10`",
		reading: of(tightHeap, memory),
		unit:    mebibytes,
	}, {
		title:   "Times as long that the start then takes",
		reading: of(tightHeap, coldStart).over(of(large, coldStart)),
		unit:    multiple,
	}, {
		title:   "Memory at the start's peak",
		reading: of(large, peakMemory),
		unit:    mebibytes,
	}, {
		title:   "Memory after the changes",
		reading: of(large, memoryInUse),
		unit:    mebibytes,
	}, {
		title:   "Share of a core when idle" + atLarge,
		reading: of(large, idleShare),
		unit:    percent,
		atMost:  2,
	}, {
		title:   "Connections a second, against the nftables mode" + atOwn,
		reading: of(own, relativeRate).over(of(nftables.at(*compared), relativeRate)),
		unit:    multiple,
		atLeast: 1,
	}}
}

func (r report) printTargets() {
	table("Target", "Measured", "Wanted", "Met")
	for _, t := range targets() {
		measured := t.reading.in(r.lab)
		var wanted, met string
		switch {
		case t.atLeast > 0:
			wanted = "at least " + t.unit(t.atLeast)
			met = yesOrNo(measured.median() >= t.atLeast)
		case t.atMost > 0:
			wanted = "at most " + t.unit(t.atMost)
			met = yesOrNo(measured.median() <= t.atMost)
		}
		row(t.title, measured.overRuns(t.unit), wanted, met)
	}
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
