// Package policyroute keeps the routing rules that BGP needs of the host. With no aggregate and no VRF it has none.
//
// Inside an aggregate, it refuses to forward to an address that nothing on the node has taken, which would go back
// to the router and loop. For a VRF, it sends the replies to connections that came through it the same way back.
package policyroute

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// auditInterval is how often the kernel is read, since systemd-networkd and firewalls remove what is not theirs.
const auditInterval = time.Second

// Keeper is handed what is wanted, and reports what the kernel has. Want, Reported and Status never block.
type Keeper struct {
	wanted   atomic.Pointer[model.Routing] // nil until the first plan
	status   atomic.Pointer[model.RoutingStatus]
	wake     chan struct{}
	reported chan struct{}

	mu      sync.Mutex // held while the kernel is read or written
	writing bool
	hasAny  bool // the kernel has rules of ours, or could not be read
}

// NewKeeper reads the kernel, so that a new agent begins its sessions with the routes that the last one had.
func NewKeeper() *Keeper {
	k := &Keeper{wake: make(chan struct{}, 1), reported: make(chan struct{}, 1), hasAny: true}
	k.status.Store(&model.RoutingStatus{})
	k.sync()
	return k
}

// Want replaces what the kernel is to have.
func (k *Keeper) Want(wanted model.Routing) {
	previous := k.wanted.Swap(&wanted)
	if previous == nil || !previous.Equal(wanted) {
		signal(k.wake)
	}
}

// Reported signals that there is a new status.
func (k *Keeper) Reported() <-chan struct{} { return k.reported }

// Status returns what the kernel last had. It is the same pointer until that changes.
func (k *Keeper) Status() *model.RoutingStatus { return k.status.Load() }

// Run follows the kernel until ctx ends. It writes only while Write runs too.
func (k *Keeper) Run(ctx context.Context) error {
	for {
		var audit <-chan time.Time
		if inUse := k.sync(); inUse {
			audit = time.After(auditInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-k.wake:
		case <-audit:
		}
	}
}

// Write lets Run write until ctx ends, and is for the holder of the node's lock. The kernel then stays as it is.
func (k *Keeper) Write(ctx context.Context) error {
	k.setWriting(true)
	defer k.setWriting(false)
	<-ctx.Done()
	return nil
}

func (k *Keeper) setWriting(writing bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writing = writing
	signal(k.wake)
}

// sync reports whether any rule is wanted, or may be in the kernel.
func (k *Keeper) sync() (inUse bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wanted := k.wanted.Load()
	needed := wanted != nil && !wanted.Equal(model.Routing{})
	if !needed && !k.hasAny {
		k.publish(model.RoutingStatus{})
		return false
	}
	toWrite := wanted
	if !k.writing {
		toWrite = nil
	}

	found, problems, err := reconcile(toWrite)
	status := model.RoutingStatus{Routing: found.inForce()}
	k.hasAny = err != nil || len(found.rules) > 0
	if err != nil {
		status.Routing = k.Status().Routing // no answer says nothing of the kernel
		problems = append(problems, err)
	}
	for _, problem := range problems {
		if needed {
			status.Problems = append(status.Problems, problem.Error())
		}
	}
	k.publish(status)
	return needed || k.hasAny
}

func (k *Keeper) publish(status model.RoutingStatus) {
	if !status.Equal(*k.Status()) {
		k.status.Store(&status)
		signal(k.reported)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
