package nft

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sigs.k8s.io/knftables"
)

var errTimeout = errors.New("nft did not finish")

// declare adds the table, its sets, its chains and their rules to a script.
func declare(tx *knftables.Transaction, settings Settings) {
	tx.Add(&knftables.Table{})
	for _, set := range allSets() {
		tx.Add(set.object())
	}
	chains := settings.chains()
	for _, c := range chains {
		tx.Add(c.object())
	}
	for _, c := range chains {
		for _, r := range c.rules {
			tx.Add(&knftables.Rule{Chain: string(c.name), Rule: r.text()})
		}
	}
}

// deleteTable adds the table before deleting it, since deleting a missing one fails.
func deleteTable(tx *knftables.Transaction) {
	tx.Add(&knftables.Table{})
	tx.Delete(&knftables.Table{})
}

func (s familySet) object() knftables.Object {
	layout := s.layout()
	key := layout.key.typeText(s.family)
	if layout.value != nil {
		return &knftables.Map{Name: s.name(), Type: key + " : " + layout.value.typeText(s.family)}
	}
	set := &knftables.Set{Name: s.name(), Type: key}
	if layout.interval {
		set.Flags = []knftables.SetFlag{knftables.IntervalFlag}
	}
	return set
}

func (c chain) object() *knftables.Chain {
	object := &knftables.Chain{Name: string(c.name)}
	if c.base != nil {
		object.Type = new(knftables.BaseChainType(c.base.kind))
		object.Hook = new(knftables.BaseChainHook(c.base.hook.text()))
		object.Priority = new(knftables.BaseChainPriority(strconv.Itoa(c.base.priority)))
	}
	return object
}

func (e Element) object() *knftables.Element {
	layout := layouts[e.Set]
	if layout.value != nil {
		return &knftables.Element{Map: e.SetName(), Key: layout.key.text(e), Value: layout.value.text(e)}
	}
	return &knftables.Element{Set: e.SetName(), Key: layout.key.text(e)}
}

// run has nft run a script, as one transaction.
func (l *Linux) run(ctx context.Context, tx *knftables.Transaction) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := l.nft.Run(ctx, tx)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%w within %s", errTimeout, l.timeout)
	}
	// nft goes on to complain of every later line of the script.
	first, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("nft: %s", first)
}
