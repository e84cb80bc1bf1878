package nft

import (
	"context"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

// replacingKernel takes any table, and has no other method that works.
type replacingKernel struct{ Kernel }

func (replacingKernel) Replace(context.Context, Settings, []Element) error { return nil }

func TestOnlyARepairCountsAsRestoringTheRules(t *testing.T) {
	table := NewTable(replacingKernel{})
	write := func(settings Settings) {
		t.Helper()
		table.Configure(settings)
		expect.Equal(t, nil, table.Rewrite(t.Context(), nil))
	}
	var active, changed Settings
	changed.PodLink = "cali"
	for _, planned := range []Settings{{Staging: true}, {Staging: true}, active, changed} {
		write(planned)
		expect.Equal(t, false, table.TakeRestored())
	}

	write(changed)
	write(active)
	expect.Equal(t, true, table.TakeRestored())
	expect.Equal(t, false, table.TakeRestored())
}
