package dataplane

import (
	"cmp"
	"context"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// writeRules writes the whole nftables table, if it is not current and a try is due.
func (w *Worker) writeRules(ctx context.Context) {
	if w.rules.Current() {
		w.rulesRetry = retry{}
		return
	}
	if w.options.Now().Before(w.rulesRetry.due) {
		return
	}
	// Writing the table drops every element that it is not told of, so the first write has all.
	// In an empty kernel nothing depends on them yet, and each batch brings its own.
	all := elements{}
	if !w.startup.rulesWritten && !w.startup.kernelWasEmpty {
		for _, s := range w.frontends {
			w.addTransitional(all, s)
		}
	}
	err := w.rules.Rewrite(ctx, all)
	if err != nil {
		w.rulesRetry = w.rulesRetry.after(err, w.options.Now())
		w.startup.rulesAdopted = w.startup.rulesAdopted && w.rulesStillActive()
		w.postAfterRulesFailure(ctx)
		return
	}
	w.startup.rulesAdopted = false
	w.startup.rulesWritten = true
	w.rulesRetry = retry{}
	w.post()
}

func (w *Worker) setElements(ctx context.Context, next elements) error {
	err := w.rules.SetElements(ctx, next)
	if err != nil {
		w.postAfterRulesFailure(ctx)
	}
	return err
}

// postAfterRulesFailure gives a sign of life. The write may have hung until its deadline, and so may the next.
func (w *Worker) postAfterRulesFailure(ctx context.Context) {
	if ctx.Err() == nil {
		w.post()
	}
}

// rulesStillActive looks at an earlier process's rules, which go on serving while ours cannot be written.
func (w *Worker) rulesStillActive() bool {
	mode, err := w.kernel.Rules.Mode()
	return err == nil && mode == nft.Active
}

// elements holds the nftables elements of some frontends, and the guards of their VIPs.
type elements map[model.FrontendKey][]nft.Element

func newElements(frontends int) elements { return make(elements, 2*frontends) }

// addTransitional adds what a frontend needs in the sets while IPVS changes.
func (w *Worker) addTransitional(to elements, s *frontendState) {
	w.addGuard(to, s)
	held := w.rules.Elements(s.key)
	switch f := w.toWrite(s); {
	case s.isVIP():
	case f != nil:
		to[s.key] = nft.Transitional(held, nft.ElementsOf(f))
	case !w.startup.rulesWritten && !w.foreign[s.key]:
		// It was adopted, and its own elements go with the old table, source ranges included. So it is closed.
		to[s.key] = []nft.Element{{Set: nft.Refused, Key: s.key}}
	default:
		to[s.key] = held
	}
}

func (w *Worker) addFinal(to elements, s *frontendState) {
	w.addGuard(to, s)
	switch f := w.toWrite(s); {
	case s.isVIP():
	case f != nil:
		to[s.key] = nft.ElementsOf(f)
	default:
		to[s.key] = nil
	}
}

// addGuard closes the host's own ports at a frontend's address for as long as that is, or is about to be, a VIP.
func (w *Worker) addGuard(to elements, s *frontendState) {
	vip := s.key.Addr()
	to[vipKey(vip)] = nil
	if w.routes.InUse(vip) {
		to[vipKey(vip)] = []nft.Element{nft.Guard(vip)}
	}
}

func (w *Worker) holds(wanted elements, s *frontendState) bool {
	guard := vipKey(s.key.Addr())
	return w.rules.Holds(s.key, wanted[s.key]) && w.rules.Holds(guard, wanted[guard])
}

func (w *Worker) onlyHairpinsRemain(wanted elements, s *frontendState) bool {
	return w.toWrite(s) != nil && w.rules.HoldsButForHairpins(s.key, wanted[s.key])
}

// doubt returns the error of a failed write that may have changed a frontend's elements, or its VIP's guard.
func (w *Worker) doubt(s *frontendState) error {
	f := w.toWrite(s)
	if f == nil || w.rules.Current() {
		return nil
	}
	guard := vipKey(s.key.Addr())
	return cmp.Or(w.rules.Doubt(s.key, nft.ElementsOf(f)), w.rules.Doubt(guard, w.rules.Elements(guard)))
}
