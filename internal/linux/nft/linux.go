package nft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/knftables"
)

const tableName = "fairlead"

// Linux is the real [Kernel]. It has nft compile the rules, and does all else over netlink.
// It is not safe for concurrent use.
type Linux struct {
	nft     knftables.Interface
	socket  *socket
	timeout time.Duration // of each run of nft
	handle  string        // of the table that Replace made
}

// Open finds nft and checks, without writing, that it works.
func Open(timeout time.Duration) (*Linux, error) {
	nft, err := knftables.New(knftables.InetFamily, tableName)
	if err != nil {
		return nil, err
	}
	socket, err := openSocket()
	if err != nil {
		return nil, err
	}
	return &Linux{nft: nft, socket: socket, timeout: timeout}, nil
}

// Close releases the socket.
func (l *Linux) Close() { l.socket.close() }

// Replace implements [Kernel].
func (l *Linux) Replace(ctx context.Context, settings Settings, elements []Element) error {
	err := l.replaceInPlace(ctx, settings, elements)
	if err != nil && !errors.Is(err, errTimeout) {
		// A set or a chain may be of another shape.
		err = l.recreate(ctx, settings, elements)
	}
	if err != nil {
		return err
	}
	l.handle, err = l.tableHandle()
	return err
}

// replaceInPlace changes the rules first, over the old elements, and then the elements.
func (l *Linux) replaceInPlace(ctx context.Context, settings Settings, elements []Element) error {
	tx := l.nft.NewTransaction()
	tx.Add(&knftables.Table{})
	tx.Flush(&knftables.Table{})
	declare(tx, settings)
	if err := l.run(ctx, tx); err != nil {
		return err
	}
	if err := l.socket.deleteStandIns(); err != nil {
		return err
	}
	return l.socket.replaceElements(elements)
}

// recreate is slower, but needs nothing of the old table.
func (l *Linux) recreate(ctx context.Context, settings Settings, elements []Element) error {
	tx := l.nft.NewTransaction()
	deleteTable(tx)
	declare(tx, settings)
	for _, e := range elements {
		tx.Add(e.object())
	}
	return l.run(ctx, tx)
}

// Change implements [Kernel].
func (l *Linux) Change(remove, add []Element) error {
	if err := l.socket.changeElements(remove, add); err != nil {
		return fmt.Errorf("change the nftables sets: %w", err)
	}
	return nil
}

// Delete removes the table, if it is there.
func (l *Linux) Delete(ctx context.Context) error {
	tx := l.nft.NewTransaction()
	deleteTable(tx)
	return l.run(ctx, tx)
}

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

// Present implements [Kernel]. A table that was restored from a file has the
// same rules and stale elements, but another handle.
func (l *Linux) Present(settings Settings) (bool, error) {
	handle, err := l.tableHandle()
	if handle == "" || handle != l.handle {
		return false, err
	}
	rules, err := l.socket.listRules()
	if errors.Is(err, errInterrupted) {
		return true, nil // somebody was writing; the next look will tell
	}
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
	for _, c := range (Settings{}).chains() {
		if !hasRules[c.name] && c.name != chainUnscheduled {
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
	return string(found[0].get(attrTableHandle)), nil
}
