package dataplane

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// AuditInterval is how often [Dataplane.Audit] should be called.
	AuditInterval = time.Second
	// auditSlice is how many frontends one audit reads, which bounds how long it keeps the loop.
	auditSlice = 32
	// drainSlice is how many more it reads to count draining connections. A node's drain can touch thousands.
	drainSlice = 64
)

// Damage is a kind of change that somebody else made to our state.
type Damage string

// The kinds of damage.
const (
	RulesGone    Damage = "rules"
	RoutesGone   Damage = "routes"
	ServersGone  Damage = "virtual-servers"
	ServerEdited Damage = "real-servers"
)

// Damages lists the kinds of damage.
var Damages = [...]Damage{RulesGone, RoutesGone, ServersGone, ServerEdited}

// Findings is the result of an audit.
type Findings struct {
	// Redo is the frontends to apply again, to repair them or to let drained backends go.
	Redo   []model.FrontendKey
	Damage []Damage
	// Vacated is the virtual servers that another program no longer has.
	Vacated []model.FrontendKey
}

// Audit compares a slice of the kernel with what was written, since IPVS sends
// no events. Things are seldom lost one at a time, so anything missing from the
// slice has everything of its kind checked: a flush is repaired at the next audit.
func (d *Dataplane) Audit(ctx context.Context, now time.Time) (Findings, error) {
	expired, polled := d.servers.Draining(now, drainSlice)
	found := Findings{Redo: slices.Concat(expired, polled)}
	keys := slices.Concat(polled, d.nextSlice())
	changed, err := d.rules.Check(ctx, keys)
	if changed {
		found.Damage = append(found.Damage, RulesGone)
	}
	err = errors.Join(err, d.auditRoutes(keys, &found), d.auditServers(keys, &found))
	found.Vacated = d.vacated()

	if slices.ContainsFunc(found.Damage, func(damage Damage) bool { return damage != ServerEdited }) {
		found.Redo = d.keys()
	}
	return found, err
}

func (d *Dataplane) nextSlice() []model.FrontendKey {
	if len(d.unaudited) == 0 {
		d.unaudited = d.keys()
	}
	var slice []model.FrontendKey
	for ; len(slice) < auditSlice && len(d.unaudited) > 0; d.unaudited = d.unaudited[1:] {
		// One that has gone since the round began would show no flush.
		if key := d.unaudited[0]; d.owned[key] != nil {
			slice = append(slice, key)
		}
	}
	return slice
}

func (d *Dataplane) auditRoutes(keys []model.FrontendKey, found *Findings) error {
	for _, key := range keys {
		vanished, err := d.routes.Vanished(key.Addr())
		if err != nil {
			return err
		}
		if vanished {
			if _, err := d.routes.Load(); err != nil {
				return err
			}
			found.Damage = append(found.Damage, RoutesGone)
			break
		}
	}
	return nil
}

func (d *Dataplane) auditServers(keys []model.FrontendKey, found *Findings) error {
	for _, key := range keys {
		finding, err := d.servers.Check(key)
		switch {
		case err != nil:
			return err
		case finding == ipvs.Edited:
			found.Damage, found.Redo = append(found.Damage, ServerEdited), append(found.Redo, key)
		case finding == ipvs.Missing:
			found.Damage = append(found.Damage, ServersGone)
			d.servers.InvalidateAll()
			return nil
		}
	}
	return nil
}

// vacated looks at a slice of the foreign virtual servers. A map's order makes it another each time.
func (d *Dataplane) vacated() []model.FrontendKey {
	var keys []model.FrontendKey
	left := auditSlice
	for key := range d.foreign {
		if s, _, err := d.kernel.Servers.Read(key); errors.Is(err, ipvs.ErrNotFound) || err == nil && !s.Foreign() {
			delete(d.foreign, key)
			keys = append(keys, key)
		}
		if left--; left == 0 {
			break
		}
	}
	return keys
}
