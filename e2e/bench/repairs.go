package main

import (
	"fmt"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// damage returns when the command has ended.
func (b *bench) damage(command string) (time.Time, error) {
	_, err := b.node.Run("sh", "-c", command)
	return time.Now(), err
}

// timeServersRepair comes last, as it leaves the kernel slow for minutes.
func (b *bench) timeServersRepair(agent *lab.Agent, r results) error {
	if err := awaitQuiet(agent); err != nil {
		return err
	}
	begun, err := b.damage("ipvsadm --clear")
	if err != nil {
		return err
	}
	if err := b.awaitUrgent(); err != nil {
		return err
	}
	r.since(urgentRepair, begun)
	err = b.awaitServed()
	r.since(serversRepair, begun)
	return err
}

// timeOtherRepairs needs an agent that logs its passes: a pod reaches a ClusterIP without the rules.
func (b *bench) timeOtherRepairs(agent *lab.Agent, r results) error {
	commands := map[measure]string{rulesRepair: "nft flush ruleset", routesRepair: "ip link del kube-ipvs0"}
	for m, command := range commands {
		if err := awaitQuiet(agent); err != nil {
			return err
		}
		before := len(lines(agent.Process, passMessage))
		begun, err := b.damage(command)
		if err != nil {
			return err
		}
		err = await(func() error {
			if len(lines(agent.Process, passMessage)) == before {
				return fmt.Errorf("%q is not repaired", command)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := b.awaitServed(); err != nil {
			return err
		}
		r.since(m, begun)
	}
	return nil
}
