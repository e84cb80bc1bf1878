package bgp

import (
	"context"
	"net/netip"
)

// batchSize bounds how long a withdrawal can wait behind advertisements.
const batchSize = 32

// pending is a set of VIPs whose routes a server has yet to hear of.
type pending map[netip.Addr]struct{}

// queue needs the speaker's lock.
func (s *session) queue(into pending, vip netip.Addr) {
	into[vip] = struct{}{}
	signal(s.wake)
}

// queueAll needs the speaker's lock.
func (s *session) queueAll() {
	for vip := range s.speaker.routes {
		s.queue(s.changed, vip)
	}
}

// update is a route as it stands now: nil if the peer is not to have it.
type update struct {
	vip netip.Addr
	*announcement
}

func (s *session) nextBatch() []update {
	s.speaker.mu.Lock()
	defer s.speaker.mu.Unlock()
	var batch []update
	for _, from := range []*pending{&s.urgent, &s.changed} {
		for vip := range *from {
			if len(batch) == batchSize {
				return batch
			}
			delete(*from, vip)
			next := update{vip: vip}
			if route, ok := s.speaker.routes[vip]; ok && !s.speaker.suspended && s.peer.Carries(vip) {
				next.announcement = new(announcementFor(s.peer, vip, route))
			}
			batch = append(batch, next)
		}
		*from = pending{} // ranging over a map costs as much as it once held
	}
	return batch
}

// flush hands the server all that is queued.
func (s *session) flush(ctx context.Context, to *server) error {
	for batch := s.nextBatch(); len(batch) > 0; batch = s.nextBatch() {
		for _, u := range batch {
			var err error
			if u.announcement == nil {
				err = to.withdraw(ctx, u.vip)
			} else {
				err = to.advertise(ctx, u.vip, *u.announcement)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
