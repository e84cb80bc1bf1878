package nft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/knftables"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const tableName = "fairlead"

var errTimeout = errors.New("nft did not finish")

// Linux is the real [Kernel]. It has nft compile the rules, and changes elements over netlink.
type Linux struct {
	nft      knftables.Interface
	socket   *socket
	deadline time.Duration
	handle   string // of the table that Replace made
}

// Open finds nft and checks, without writing, that it works.
func Open(deadline time.Duration) (*Linux, error) {
	nft, err := knftables.New(knftables.InetFamily, tableName)
	if err != nil {
		return nil, err
	}
	socket, err := openSocket()
	if err != nil {
		return nil, err
	}
	return &Linux{nft: nft, socket: socket, deadline: deadline}, nil
}

// Close releases the socket.
func (l *Linux) Close() { l.socket.close() }

// Replace implements [Kernel]. The rules change first, over the old elements, and then the elements.
func (l *Linux) Replace(ctx context.Context, settings Settings, elements []Element) error {
	tx := l.nft.NewTransaction()
	tx.Add(&knftables.Table{})
	tx.Flush(&knftables.Table{})
	err := l.run(ctx, declare(tx, settings))
	if err == nil {
		_, err = l.socket.ask(transaction(append(flushMessages(), elementMessages(unix.NFT_MSG_NEWSETELEM, unix.NLM_F_CREATE, elements)...))...)
	}
	if err != nil && !errors.Is(err, errTimeout) {
		// A set or a chain may be of another shape. This way is slower, but needs nothing of the old table.
		tx = declare(l.removal(), settings)
		for _, e := range elements {
			tx.Add(e.object())
		}
		err = l.run(ctx, tx)
	}
	if err == nil {
		l.handle, err = l.socket.tableHandle()
	}
	return err
}

func declare(tx *knftables.Transaction, settings Settings) *knftables.Transaction {
	tx.Add(&knftables.Table{})
	for set := range setCount {
		for _, family := range model.Families {
			tx.Add(set.declaration(family))
		}
	}
	chains := settings.chains()
	for _, chain := range chains {
		tx.Add(&chain.Chain)
	}
	for _, chain := range chains {
		for _, rule := range chain.rules {
			tx.Add(&knftables.Rule{Chain: chain.Name, Rule: rule})
		}
	}
	return tx
}

// Change implements [Kernel].
func (l *Linux) Change(remove, add []Element) error {
	_, err := l.socket.ask(transaction(slices.Concat(
		elementMessages(unix.NFT_MSG_DELSETELEM, 0, remove),
		elementMessages(unix.NFT_MSG_NEWSETELEM, unix.NLM_F_CREATE, add),
	))...)
	if err != nil {
		return fmt.Errorf("change the nftables sets: %w", err)
	}
	return nil
}

// Has implements [Kernel].
func (l *Linux) Has(e Element) (bool, error) {
	_, err := l.socket.ask(elementMessages(unix.NFT_MSG_GETSETELEM, 0, []Element{e})...)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return false, fmt.Errorf("look in the nftables set %s: %w", e.SetName(), err)
	}
	return err == nil, nil
}

// Delete removes the table, if it is there.
func (l *Linux) Delete(ctx context.Context) error { return l.run(ctx, l.removal()) }

// removal adds the table before deleting it, since deleting a missing one fails.
func (l *Linux) removal() *knftables.Transaction {
	tx := l.nft.NewTransaction()
	tx.Add(&knftables.Table{})
	tx.Delete(&knftables.Table{})
	return tx
}

func (l *Linux) run(ctx context.Context, tx *knftables.Transaction) error {
	ctx, cancel := context.WithTimeout(ctx, l.deadline)
	defer cancel()
	err := l.nft.Run(ctx, tx)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%w within %s", errTimeout, l.deadline)
	}
	// nft goes on to complain of every later line of the script.
	first, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("nft: %s", first)
}

func (e Element) object() *knftables.Element {
	object := &knftables.Element{}
	object.Key, object.Value = e.format()
	if name := e.SetName(); e.Set == Detours {
		object.Map = name
	} else {
		object.Set = name
	}
	return object
}

// Present implements [Kernel]. A table that was restored from a file has the
// same rules and stale elements, but another handle.
func (l *Linux) Present(settings Settings) (bool, error) {
	if handle, err := l.socket.tableHandle(); handle == "" || handle != l.handle {
		return false, err
	}
	rules, err := l.socket.ask(message(unix.NFT_MSG_GETRULE, unix.NLM_F_DUMP))
	if errors.Is(err, nl.ErrDumpInterrupted) {
		return true, nil // somebody was writing; the next look will tell
	} else if err != nil {
		return false, fmt.Errorf("list the nftables rules: %w", err)
	}
	want := 0
	for _, chain := range settings.chains() {
		want += len(chain.rules)
	}
	return len(rules) == want, nil
}
