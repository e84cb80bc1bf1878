package client

import (
	"net/http"
	"sync/atomic"
	"time"
)

// ServerTime is the API server's clock, to within a second. Before its first answer it is this machine's.
func (c *Client) ServerTime() time.Time { return c.clock.now() }

// serverClock follows the Date header of the API server's answers.
type serverClock struct {
	next http.RoundTripper
	last atomic.Pointer[clockReading]
}

type clockReading struct{ server, local time.Time }

func (c *serverClock) wrap(next http.RoundTripper) http.RoundTripper {
	c.next = next
	return c
}

func (c *serverClock) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.last.Store(&clockReading{server: date, local: time.Now()})
	}
	return response, nil
}

func (c *serverClock) now() time.Time {
	last := c.last.Load()
	if last == nil {
		return time.Now()
	}
	return last.server.Add(time.Since(last.local))
}
