package handback

import (
	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// What the two halves of hand-back need of the kernel and the network.

type pinTable interface {
	Add(...model.Pin) error
	Delete(...model.Pin) error
	Match(model.PinDirection, model.Connection) (model.Pin, bool, error)
	Delivered(model.Connection) (uint64, error)
	List(model.PinDirection) ([]model.Pin, error)
}

type connectionTable interface {
	State(model.Connection) (model.ConnectionState, error)
}

type verdicts interface {
	Accept(id uint32)
	Replace(nfqueue.Packet)
	Drop(id uint32)
}

type requester interface {
	Request(to members.Member, id members.ID, payload []byte)
}
