package handback

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/nfqueue"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/members"
)

const (
	// maxPacketRate bounds the CPU that a flood takes, in packets a second from each queue. The kernel drops the rest.
	maxPacketRate = 50000
	// packetBatch is how many packets are read ahead, and taken between two steps.
	packetBatch = 256
	// stepInterval is the finder's clock while it waits for an answer.
	stepInterval = 5 * time.Millisecond
	// renewInterval lets two renewals fail before the kernel stops queueing.
	renewInterval = nft.QueueingLasts / 3
)

// runLoops closes the sockets that are waited on when it ends.
func (h *HandBack) runLoops(ctx context.Context, open *sockets) error {
	group, ctx := errgroup.WithContext(ctx)
	strays := make(chan nfqueue.Packet, packetBatch)
	routing := make(chan nfqueue.Packet, packetBatch)
	group.Go(open.channel.Receive)
	group.Go(func() error { return read(ctx, open.strays, strays) })
	group.Go(func() error { return read(ctx, open.routing, routing) })
	group.Go(func() error { return h.runOwner(ctx, open, routing) })
	group.Go(func() error { return h.runFinder(ctx, open, strays) })
	group.Go(func() error {
		h.copySocketCounts(ctx, open)
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		open.channel.Close()
		open.strays.Close()
		open.routing.Close()
		return nil
	})
	return group.Wait()
}

func read(ctx context.Context, queue *nfqueue.Queue, to chan<- nfqueue.Packet) error {
	pace := rate.NewLimiter(maxPacketRate, strayQueueLength)
	for pace.WaitN(ctx, packetBatch) == nil {
		for range packetBatch {
			packet, err := queue.Read()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				return err
			}
			select {
			case to <- packet:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// copySocketCounts adds to counters that outlast the sockets.
func (h *HandBack) copySocketCounts(ctx context.Context, open *sockets) {
	var overflowed, rejected, strays uint64
	repeat(ctx, tickInterval, func() {
		rejectedNow := open.channel.Rejected()
		h.counts.rejectedMessages.Add(rejectedNow - rejected)
		rejected = rejectedNow

		straysNow := h.counts.strays.Load() + h.counts.refusedForLoad.Load()
		if straysNow == strays {
			return // an idle queue has not overflowed
		}
		strays = straysNow
		overflowedNow := max(open.strays.Overflows(), overflowed)
		h.counts.refusedForLoad.Add(overflowedNow - overflowed)
		overflowed = overflowedNow
	})
}

func (h *HandBack) runOwner(ctx context.Context, open *sockets, routing <-chan nfqueue.Packet) error {
	var connections conntrack.Reader
	defer connections.Close()
	o := &owner{connections: &connections, pins: open.pins, counts: &h.counts}
	requests := open.channel.Requests()
	catchUp := func() {
		for range len(routing) {
			o.route(<-routing, open.routing)
		}
		for range len(requests) {
			h.answer(o, open.channel, <-requests)
		}
	}

	sweep := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case request := <-requests:
			h.answer(o, open.channel, request)
		case packet := <-routing:
			o.route(packet, open.routing)
		case <-sweep.C:
			begun := time.Now()
			h.setOwnerProblem(o.sweep(begun, catchUp))
			sweep.Reset(restAfter(begun, roundInterval))
		}
	}
}

// restAfter keeps work that grows with the pins to a tenth of a loop's time.
func restAfter(begun time.Time, least time.Duration) time.Duration {
	return max(least, 9*time.Since(begun))
}

func (h *HandBack) answer(o *owner, channel *members.Channel, request members.Request) {
	if channel.ReplyAgain(request) {
		return
	}
	a, err := parseAsk(request.Payload)
	if err != nil {
		h.counts.rejectedMessages.Add(1)
		return
	}
	answers, err := o.answer(a)
	if err != nil {
		h.setOwnerProblem(err)
		return
	}
	channel.Reply(request, marshalAnswers(answers))
	h.counts.asksAnswered.Add(1)
}

func (h *HandBack) setOwnerProblem(err error) {
	var problems []string
	if err != nil {
		problems = append(problems, fmt.Sprintf("other nodes' strays cannot be taken back: %v; "+
			"run \"fairlead doctor\" on that node", err))
	}
	h.problems.set(fromOwner, problems)
}

func (h *HandBack) runFinder(ctx context.Context, open *sockets, strays <-chan nfqueue.Packet) error {
	var connections conntrack.Reader
	defer connections.Close()
	directory := h.options.Directory
	f := &finder{
		queue:       open.strays,
		connections: &connections,
		pins:        open.pins,
		requester:   open.channel,
		directory:   directory,
		counts:      &h.counts,
		hasKey:      h.options.Key.Present.Usable,
		asks:        rate.NewLimiter(maxAskRate, askBurst),
	}

	// With no nodes known, every stray would be an orphan.
	nodes, complete := directory.others()
	for !complete {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case packet := <-strays:
			open.strays.Drop(packet.ID)
		case <-directory.changed:
			nodes, complete = directory.others()
		}
	}
	f.setPeers(nodes)
	f.tick(time.Now())

	tick := time.NewTimer(tickInterval)
	renew := time.NewTimer(0)
	for {
		var soon <-chan time.Time
		if f.step(time.Now()) {
			soon = time.After(stepInterval)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-soon:
		case packet := <-strays:
			now := time.Now()
			f.notice(packet, now)
			for range len(strays) {
				f.notice(<-strays, now)
			}
		case reply := <-open.channel.Replies():
			f.receive(reply, time.Now())
		case <-directory.changed:
			nodes, _ = directory.others()
			f.setPeers(nodes)
		case <-renew.C:
			// From this loop, so that the kernel stops queueing for one that is stuck or still waits for the cluster.
			// Both fail while there is no table, and writing the table does their work.
			_ = open.pins.KeepQueueing()
			_ = open.pins.StopLookingUp()
			renew.Reset(renewInterval)
		case <-tick.C:
			begun := time.Now()
			f.tick(begun)
			h.problems.set(fromFinder, f.problems(h.options.Settings.Port, begun))
			tick.Reset(restAfter(begun, tickInterval))
		}
		// Before the next step, which would take a node for silent whose answer waits here.
		for range len(open.channel.Replies()) {
			f.receive(<-open.channel.Replies(), time.Now())
		}
	}
}
