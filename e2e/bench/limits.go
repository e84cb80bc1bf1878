package main

import (
	"errors"
	"os"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// These are agents that nobody would run. They show how near to a missed target tuning could come.
const (
	workerAlone = "Fairlead with no router and no garbage collection"
	tightHeap   = "Fairlead with GOGC=10"
)

// measureWorkerAlone compares the writes with the bare loop when nothing else in the agent wants a CPU.
func (b *bench) measureWorkerAlone(found *record) error {
	progress("%s: cold start", workerAlone)
	start := func() (*lab.Agent, error) {
		return withGOGC("off", func() (*lab.Agent, error) { return b.node.StartAgent() })
	}
	measured := results{}
	err := b.compareWithFloor(b.Nodes[1], start, measured)
	found.add(workerAlone, measured)
	return err
}

// measureTightHeap times a start whose garbage is collected so often that it leaves few gaps.
func (b *bench) measureTightHeap(found *record) error {
	progress("%s: cold start", tightHeap)
	if err := b.prepareNode(fairlead, b.Nodes[1]); err != nil {
		return err
	}
	measured := results{}
	agent, err := withGOGC("10", func() (*lab.Agent, error) { return b.timeColdStart(measured) })
	if err != nil {
		return err
	}
	err = readMemory(agent, measured)
	found.add(tightHeap, measured)
	return errors.Join(err, agent.Kill(), b.wipe())
}

// withGOGC starts an agent with that setting. This process has read its own already.
func withGOGC(value string, start func() (*lab.Agent, error)) (*lab.Agent, error) {
	if err := os.Setenv("GOGC", value); err != nil {
		return nil, err
	}
	agent, err := start()
	return agent, errors.Join(err, os.Unsetenv("GOGC"))
}
