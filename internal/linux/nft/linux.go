package nft

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const tableName = "fairlead"

// Linux is the real [Kernel]. It does all over netlink, since one version of nft can crash on the sets of another.
// It is not safe for concurrent use.
type Linux struct {
	socket  *socket
	handle  string   // of the table that Replace made
	present sighting // the last time that Present found the rules
}

// sighting is rules that were there in one generation of the ruleset. Any transaction begins another.
type sighting struct {
	settings   Settings
	generation string
}

// Open checks, without writing, that the kernel has nftables. Each answer may then take as long as timeout.
func Open(timeout time.Duration) (*Linux, error) {
	socket, err := openSocket()
	if err != nil {
		return nil, err
	}
	socket.timeout = timeout
	if _, err := socket.generation(); err != nil {
		socket.close()
		return nil, fmt.Errorf("ask nftables for its generation: %w", err)
	}
	return &Linux{socket: socket}, nil
}

// Close releases the socket.
func (l *Linux) Close() { l.socket.close() }

// Replace implements [Kernel].
func (l *Linux) Replace(ctx context.Context, settings Settings, elements []Element) error {
	declaration, err := declare(settings)
	if err != nil {
		return err
	}
	err = l.replaceInPlace(declaration, elements)
	if err != nil && ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		// A set or a chain may be of another shape.
		err = l.recreate(declaration, elements)
	}
	if err != nil {
		return err
	}
	l.handle, err = l.tableHandle()
	return err
}

// replaceInPlace changes the rules first, over the old elements, and then the elements.
func (l *Linux) replaceInPlace(declaration script, elements []Element) error {
	rules := slices.Concat(script{addTable(), flushTable()}, declaration)
	if err := rules.run(l.socket.commit); err != nil {
		return err
	}
	if err := l.socket.deleteStandIns(); err != nil {
		return err
	}
	return l.socket.replaceElements(elements)
}

// recreate needs nothing of the old table. For a moment, though, packets see new interval sets as empty.
func (l *Linux) recreate(declaration script, elements []Element) error {
	return slices.Concat(removeTable(), script{addTable()}, declaration, fill(elements)).run(l.socket.commit)
}

// Change implements [Kernel].
func (l *Linux) Change(remove, add []Element) error {
	if err := l.socket.changeElements(remove, add); err != nil {
		return fmt.Errorf("change the nftables sets: %w", err)
	}
	return nil
}

// Delete removes the table, if it is there.
func (l *Linux) Delete() error { return removeTable().run(l.socket.commit) }

// Has implements [Kernel].
func (l *Linux) Has(e Element) (bool, error) {
	requests := elementRequests(unix.NFT_MSG_GETSETELEM, 0, e.SetName(), []rawElement{e.encode()})
	found, err := l.socket.query(requests[0])
	if err != nil {
		return false, fmt.Errorf("look in the nftables set %s: %w", e.SetName(), err)
	}
	return len(found) > 0, nil
}

// List implements [Kernel].
func (l *Linux) List() ([]Element, error) {
	var elements []Element
	for _, set := range allSets() {
		held, err := l.socket.listElements(set.name())
		if err != nil {
			return nil, err
		}
		for _, raw := range held {
			if e, ok := set.decode(raw); ok {
				elements = append(elements, e)
			}
		}
	}
	return elements, nil
}

// Present implements [Kernel].
func (l *Linux) Present(settings Settings) (bool, error) {
	generation, err := l.socket.generation()
	if err != nil {
		return false, fmt.Errorf("ask nftables for its generation: %w", err)
	}
	if l.present.generation == string(generation) && l.present.settings.Equal(settings) {
		return true, nil
	}
	present, err := l.hasRules(settings)
	if errors.Is(err, errInterrupted) {
		return true, nil // somebody was writing; the next look will tell
	}
	if present {
		l.present = sighting{settings: settings, generation: string(generation)}
	}
	return present, err
}

// hasRules goes by the handle too: a table that was restored from a file has the same rules and stale elements.
func (l *Linux) hasRules(settings Settings) (bool, error) {
	handle, err := l.tableHandle()
	if handle == "" || handle != l.handle {
		return false, err
	}
	rules, err := l.socket.listRules()
	if err != nil {
		return false, err
	}
	want := 0
	for _, c := range settings.chains() {
		want += len(c.rules)
	}
	return len(rules) == want, nil
}

// Mode implements [Kernel].
func (l *Linux) Mode() (Mode, error) {
	rules, err := l.socket.listRules()
	if err != nil {
		return Absent, err
	}
	mode := Staging
	hasRules := map[chainName]bool{}
	for _, r := range rules {
		hasRules[chainName(r.chain)] = true
		if r.leadsTo(chainArrive) {
			mode = Active
		}
	}
	// All settings give the same chains, and leave none of them empty.
	for _, c := range (Settings{}).essentialChains() {
		if !hasRules[c.name] {
			return Absent, nil
		}
	}
	return mode, nil
}

// tableHandle returns the number that the kernel gave the table, or "" if there is none.
func (l *Linux) tableHandle() (string, error) {
	found, err := l.socket.query(tableRequest(unix.NFT_MSG_GETTABLE, 0, nil))
	if err != nil {
		return "", fmt.Errorf("look up the nftables table: %w", err)
	}
	if len(found) == 0 {
		return "", nil
	}
	return string(found[0].Get(attrTableHandle)), nil
}
