package main

import (
	"fmt"
	"time"
)

// measure is something that is measured, by its title in the tables. Times are in seconds, and memory in MiB.
type measure string

const (
	coldStart    measure = "Cold start until all is served"
	urgentServed measure = "Until DNS and every load balancer IP are served"
	beforeWrites measure = "Until the first write"
	kernelWrites measure = "From the first write to the last"
	ipvsWrites   measure = "Of that, in the calls to IPVS"
	quietWrites  measure = "From the first write to the last, with no probe running"
	quietIPVS    measure = "Of that, in the calls to IPVS, with no probe running"
	floor        measure = "The same writes in a batched bare loop"
	floorIPVS    measure = "Of the bare loop, in the calls to IPVS"

	memory      measure = "Anonymous memory after the start"
	peakMemory  measure = "Anonymous memory at the start's peak"
	memoryInUse measure = "Anonymous memory after the changes"
	idleShare   measure = "Share of a core when idle"

	remoteChange   measure = "A remote endpoint's change"
	remoteRelative measure = "A remote change, as a multiple of its API call"
	cpuPerChange   measure = "CPU for each change"
	localChange    measure = "A local endpoint's change"
	localRelative  measure = "A local change, as a multiple of its API call"
	newService     measure = "A new Service"
	newServiceCall measure = "A new Service's API call"
	earlyFlow      measure = "A UDP flow older than its Service"
	movedFlow      measure = "A UDP flow whose pod is replaced"
	routeGone      measure = "Until the route is gone, 99th percentile"
	healthFailing  measure = "Until the health port says 503, 99th percentile"

	relativeLatency measure = "Time to connect, as a multiple of the control's"
	relativeRate    measure = "Connections a second, as a multiple of the control's"

	restartWrites  measure = "IPVS and route writes of a restart"
	endpointWrites measure = "Writes when one of a Service's 5,000 endpoints terminates"
	noisePasses    measure = "Passes for 50 changes to a headless Service and 50 Node heartbeats"

	rulesRepair   measure = "Repair after `nft flush ruleset`"
	routesRepair  measure = "Repair after `ip link del kube-ipvs0`"
	serversRepair measure = "Repair after `ipvsadm --clear`"
	urgentRepair  measure = "Of that, until DNS and every load balancer IP are served"

	eachAssignment  measure = "Time for each assignment"
	allocatorMemory measure = "Anonymous memory after the assignments"

	nodesRead        measure = "Until the agent has started"
	restingBytes     measure = "Bytes to each agent in a second at rest"
	heartbeatBytes   measure = "Bytes to each agent for a heartbeat"
	cordonBytes      measure = "Bytes to each agent for a cordon"
	steadyBandwidth  measure = "To all agents, extrapolated"
	busyBandwidth    measure = "The same, with a cordon each second"
	summarizerMemory measure = "The allocator's anonymous memory"
)

func (m measure) unit() func(float64) string {
	switch m {
	case memory, peakMemory, memoryInUse, allocatorMemory, summarizerMemory:
		return mebibytes
	case idleShare:
		return percent
	case remoteRelative, localRelative, relativeLatency, relativeRate:
		return multiple
	case restartWrites, endpointWrites, noisePasses, restingBytes, heartbeatBytes, cordonBytes:
		return func(count float64) string { return fmt.Sprintf("%.0f", count) }
	case steadyBandwidth, busyBandwidth:
		return func(bytes float64) string { return fmt.Sprintf("%.1f MB/s", bytes/1e6) }
	default:
		return seconds
	}
}

// results are the samples of one subject, such as a proxy at one size.
type results map[measure]sample

func (r results) add(m measure, values ...float64) { r[m] = append(r[m], values...) }
func (r results) since(m measure, begun time.Time) { r.add(m, time.Since(begun).Seconds()) }
func (r results) addBytes(m measure, bytes int)    { r.add(m, float64(bytes)/(1<<20)) }
