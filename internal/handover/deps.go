package handover

import (
	"context"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/fairlead-lb/fairlead/internal/bgp"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Lock is the sole right to write the kernel.
type Lock interface {
	// Take wraps [host.ErrLocked] while another process has it.
	Take() error
	Files() []syscall.Conn
	Inherit(*os.File)
	Release()
}

// Agent is the parts of one agent, none of them running yet. A process makes a new one each time it is to take charge.
type Agent struct {
	// CheckAlone and CheckBeside write nothing. The first is for a process that found the lock free, and binds its
	// ports. The second is for one that did not, and returns those of its ports that are in use.
	CheckAlone  func(context.Context) error
	CheckBeside func(context.Context) ([]uint16, error)
	// CheckTurn says what an agent that stands by must wait for, before it takes or asks for the lock.
	CheckTurn func(context.Context) error

	// Run runs the parts that need no lock, Write those that do, and Serve those that listen. Each does so until
	// its context ends, and has stopped them when it returns. Write may be run again.
	Run, Write, Serve func(context.Context) error
	// Close frees what is left after that.
	Close func()

	// CatchUp returns once all that the agent knows has been planned and told to Sessions, or says what it waits for.
	CatchUp func(context.Context) error
	// CheckPeers says why it may lack a peer that it is meant to have.
	CheckPeers func(context.Context) error
	// Programmed gives the first two fields of a [Standing].
	Programmed func() (rules, all bool)
	// Ready reports whether it serves, and has had a session if it has peers.
	Ready func() bool
	// ExcuseStart has the readiness probe pass until it is ready, but no longer than that.
	ExcuseStart func(until time.Time)

	Sessions  Sessions
	Listeners *httpserve.Listeners
}

// Sessions is a BGP speaker that is held.
type Sessions interface {
	Status() []model.SessionStatus
	Loaded() bool
	Refused() bool
	Pass(context.Context, func(bgp.Handover) error) error
	Resume(context.Context, bgp.Handover)
}

// Socket is where the agent in charge is asked. Only this process's user may be at either end.
type Socket struct {
	// Listen takes the name over from any earlier listener.
	Listen func() (net.Listener, error)
	Dial   func(context.Context) (net.Conn, error)
}

// Limits bound the waits of a handover.
type Limits struct {
	// FirstPass is the new agent's time from the lock to the end of its first pass.
	FirstPass time.Duration
	// Retries is its time after that for the frontends that failed.
	Retries time.Duration
	// Sessions is its time from the sessions to being ready.
	Sessions time.Duration
	// Answer is the time for either to answer a message.
	Answer time.Duration
	// Linger is how long the old agent goes on answering the HTTP connections that it has.
	Linger time.Duration
	// Exit is how long an agent that is told to end waits for another to take over.
	Exit time.Duration
	// Silence is how long a holder of the lock must have had no socket to count as one that cannot hand over.
	Silence time.Duration
}

// DefaultLimits fit a Pod's default grace period of 30 seconds, and a first pass over 20,000 Services.
var DefaultLimits = Limits{
	FirstPass: 5 * time.Minute,
	Retries:   10 * time.Second,
	Sessions:  15 * time.Second,
	Answer:    15 * time.Second,
	Linger:    2 * time.Second,
	Exit:      20 * time.Second,
	Silence:   3 * time.Second,
}
