package handback

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// undeliveredLasts is how long a failed way to a node stays a problem, unless a segment takes it meanwhile.
const undeliveredLasts = 15 * time.Minute

// counters are written by the loops, and read by any goroutine.
type counters struct {
	strays, handedBack, orphans atomic.Uint64
	asksSent, asksAnswered      atomic.Uint64
	rejectedMessages            atomic.Uint64

	refusedForLoad, unpinnable, undelivered atomic.Uint64

	pins model.PerPinDirection[atomic.Int64]
}

// Status says whether strays are handed back, and counts what has become of them. It does not wait.
func (h *HandBack) Status() status.HandBack {
	c := &h.counts
	s := status.HandBack{
		Wanted:           h.options.Settings.Off() == "",
		Off:              h.off(),
		Strays:           c.strays.Load(),
		HandedBack:       c.handedBack.Load(),
		Orphans:          c.orphans.Load(),
		Unpinnable:       c.unpinnable.Load(),
		Undelivered:      c.undelivered.Load(),
		RefusedForLoad:   c.refusedForLoad.Load(),
		AsksSent:         c.asksSent.Load(),
		AsksAnswered:     c.asksAnswered.Load(),
		RejectedMessages: c.rejectedMessages.Load(),
		// Two loops delete pins, so a count can be a little off until the next round.
		PinsAway: int(max(c.pins[model.Away].Load(), 0)),
		PinsHome: int(max(c.pins[model.Home].Load(), 0)),
	}
	s.On = s.Off == ""
	return s
}

func (h *HandBack) off() string {
	failure := h.failure.Load()
	switch {
	case h.options.Settings.Off() != "":
		return h.options.Settings.Off()
	case failure != nil:
		return (*failure).Error()
	case !h.options.Key.Present.Usable():
		return h.options.Key.Missing()
	case h.sockets.Load() == nil, !h.options.Directory.isComplete():
		return "the agent is starting"
	}
	return ""
}

// Pins reads those at some frontends from the kernel.
func (h *HandBack) Pins(frontends []netip.AddrPort) ([]status.Pin, error) {
	open := h.sockets.Load()
	if open == nil {
		return nil, nil
	}
	var found []model.Pin
	for _, direction := range model.PinDirections {
		pins, err := open.pins.List(direction)
		if err != nil {
			return nil, err
		}
		elsewhere := func(pin model.Pin) bool { return !slices.Contains(frontends, pin.Frontend) }
		found = append(found, slices.DeleteFunc(pins, elsewhere)...)
	}
	slices.SortFunc(found, func(a, b model.Pin) int { return a.Compare(b.Connection) })

	names := map[netip.Addr]string{}
	var described []status.Pin
	for _, pin := range found {
		owner := h.options.Node
		if pin.Direction == model.Away {
			if _, known := names[pin.Owner]; !known {
				names[pin.Owner] = h.options.Directory.nameOf(pin.Owner)
			}
			owner = names[pin.Owner]
		}
		described = append(described, status.Pin{
			Client:       pin.Client,
			Frontend:     pin.Frontend,
			Direction:    pin.Direction.String(),
			Owner:        owner,
			OwnerAddress: pin.Owner,
			Segments:     pin.Segments,
		})
	}
	return described, nil
}

// problems says, with the remedy, why strays were reset that may have had an owner.
func (f *finder) problems(port uint16, now time.Time) []string {
	var unheard, undelivered []string
	for _, p := range f.peers {
		if p.unheard {
			unheard = append(unheard, p.name)
		}
		isRecent := func(at time.Time) bool { return !at.IsZero() && now.Sub(at) < undeliveredLasts }
		if slices.ContainsFunc(p.undeliveredAt[:], isRecent) {
			undelivered = append(undelivered, p.name)
		}
	}
	var problems []string
	if len(unheard) > 0 {
		problems = append(problems, fmt.Sprintf("stray connections were reset, since no agent answers on %s; "+
			"open UDP port %d between the nodes, and see that each runs an agent with hand-back and the same key",
			listNodes(unheard), port))
	}
	if len(undelivered) > 0 {
		problems = append(problems, fmt.Sprintf("stray connections were reset, since the segments that were "+
			"handed back did not arrive at %s; let this node's forward chains accept untracked packets, "+
			"and the network, and rp_filter and the firewall there, admit clients' addresses from this node",
			listNodes(undelivered)))
	}
	if f.pinErr != nil {
		problems = append(problems, fmt.Sprintf("stray connections cannot be pinned: %v; "+
			"the agent keeps trying", f.pinErr))
	}
	return problems
}

func listNodes(names []string) string {
	const maxNamed = 3
	slices.Sort(names)
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:maxNamed], ", ") + " and other nodes"
}
