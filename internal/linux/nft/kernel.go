package nft

import "context"

// Kernel is the table in one network namespace.
type Kernel interface {
	// Replace puts a new table in the place of the old one, if any. An element that both have is never missing.
	Replace(context.Context, Settings, []Element) error
	// Change removes elements, then adds others, all or nothing.
	Change(remove, add []Element) error
	// Has looks up one element.
	Has(Element) (bool, error)
	// List returns the elements of all sets, in no order, but for those that Fairlead could never have written.
	List() ([]Element, error)
	// Present reports whether the table still has the rules of these settings.
	Present(Settings) (bool, error)
	// Mode reports what the table does with new connections, whichever process wrote it.
	Mode() (Mode, error)
}

// Mode is what the table does with new connections.
type Mode uint8

// The modes.
const (
	Absent  Mode = iota // there is no table, or the rules of one of its chains were flushed
	Staging             // it was written with [Settings.Staging]
	Active              // it takes them
)

func (m Mode) String() string { return [...]string{"absent", "staging", "active"}[m] }
