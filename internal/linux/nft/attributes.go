package nft

import "github.com/fairlead-lb/fairlead/internal/linux/netlinkio"

// Numbers that package unix lacks.
const (
	attrTableHandle   = 4
	attrKeyEnd        = 10
	attrConcatenation = 2 // within a set's description
	attrFieldSize     = 1 // within that
	flagCatchAll      = 2
	flagConcatenation = 0x80
)

type attributes = netlinkio.Attributes
