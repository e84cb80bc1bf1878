package client

import (
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
)

// warnInterval is the least time between two warnings that the API server is unavailable.
const warnInterval = 30 * time.Second

// WarnUnavailable logs that the API server does not serve a request. All callers share one rate limit.
func (c *Client) WarnUnavailable(err error, remedy string) { c.connectivity.warn(err, remedy) }

// connectivityLog says when the API server goes and comes back. It sits in the
// transport, because client-go turns a watch that cannot connect into an empty one.
type connectivityLog struct {
	next http.RoundTripper
	log  *zap.Logger

	mu          sync.Mutex
	unreachable bool
	lastWarning time.Time
}

func (l *connectivityLog) wrap(next http.RoundTripper) http.RoundTripper {
	l.next = next
	return l
}

func (l *connectivityLog) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	switch {
	case err == nil:
		l.noteAnswer()
	case request.Context().Err() == nil:
		l.noteFailure(err)
	}
	return response, err
}

func (l *connectivityLog) noteAnswer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unreachable {
		l.unreachable = false
		l.lastWarning = time.Time{}
		l.log.Info("The API server answers again")
	}
}

func (l *connectivityLog) noteFailure(err error) {
	l.warn(err, "check the address and the network; "+
		"on a node with no other proxy, --master must name the API server itself")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unreachable = true
}

func (l *connectivityLog) warn(err error, remedy string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastWarning) > warnInterval {
		l.lastWarning = time.Now()
		l.log.Warn("Waiting for the API server", zap.Error(err), zap.String("remedy", remedy))
	}
}
