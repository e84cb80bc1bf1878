package firewall

import "golang.org/x/sys/unix"

// Admission is how far a chain lets a packet through.
type Admission uint8

// The admissions, the least first.
const (
	// Dropped says that no rule can accept the packet, whoever sent it.
	Dropped Admission = iota
	// Doubtful says that only a rule on something unknown, such as the client or the link, can accept it.
	Doubtful
	// Accepted says that the chain accepts it by default, or by a rule that names its frontend or backend.
	// That rule may admit only some clients, and others may drop some: that is the firewall's job.
	Accepted
)

// Admits follows a packet through a chain, and all that it jumps to.
func (r *Ruleset) Admits(chain Chain, packet Packet) Admission {
	w := &walk{
		ruleset:   r,
		table:     chain.Table,
		packet:    packet,
		network:   packet.networkHeader(),
		transport: packet.transportHeader(),
	}
	// Most chains accept by default, and that is found without reading all that a CNI's policies jump to.
	if w.run(chain, yes) == Accepted {
		return Accepted
	}
	return w.run(chain, maybe)
}

func (w *walk) run(chain Chain, follows answer) Admission {
	w.follows = follows
	w.outcomes = map[entry]outcome{}
	result := w.enter(entry{chain.Name, Accepted})
	if chain.policyDrop {
		return result.accepted
	}
	return max(result.accepted, result.returned)
}

// walk is one packet's way through one table.
type walk struct {
	ruleset            *Ruleset
	table              Table
	packet             Packet
	network, transport cells
	follows            answer // the least match for which a rule is followed
	outcomes           map[entry]outcome
}

// entry is a chain, and the admission that the way there allows.
type entry struct {
	chain   string
	reached Admission
}

// outcome has the best way to each of a chain's two exits.
type outcome struct{ accepted, returned Admission }

func (w *walk) enter(at entry) outcome {
	result, seen := w.outcomes[at]
	if seen {
		return result
	}
	w.outcomes[at] = outcome{} // chains that were read on both sides of a change may form a loop
	reached := at.reached
	for _, r := range w.ruleset.rulesOf(object{w.table, at.chain}) {
		reached = w.apply(w.evaluate(r), reached, &result)
		if reached == Dropped {
			break
		}
	}
	result.returned = max(result.returned, reached)
	w.outcomes[at] = result
	return result
}

// apply notes where a rule lets the packet leave the chain, and returns how it reaches the next rule.
func (w *walk) apply(e *evaluation, reached Admission, result *outcome) (next Admission) {
	if e.matches < w.follows || len(e.verdicts) == 0 {
		return reached
	}
	taken := reached
	switch {
	case e.namesService:
		taken = Accepted
	case e.matches == maybe:
		taken = Doubtful
	}
	if e.matches == maybe {
		next = reached
	}
	for _, v := range e.verdicts {
		var inner outcome
		switch v.code {
		case drop:
		case accept:
			inner.accepted = taken
		case unix.NFT_RETURN:
			result.returned = max(result.returned, taken)
		case unix.NFT_GOTO:
			inner = w.enter(entry{v.chain, taken})
			result.returned = max(result.returned, inner.returned)
		case unix.NFT_JUMP:
			inner = w.enter(entry{v.chain, taken})
			next = max(next, min(inner.returned, reached))
		default:
			next = reached
		}
		result.accepted = max(result.accepted, inner.accepted)
	}
	return next
}
