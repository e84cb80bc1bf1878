package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// countedBody is a transport, and the body of its answers.
type countedBody struct {
	io.Reader
	reads  int
	closed bool
}

func (b *countedBody) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: b}, nil
}

func (b *countedBody) Read(p []byte) (int, error) {
	b.reads++
	return b.Reader.Read(p)
}

func (b *countedBody) Close() error {
	b.closed = true
	return nil
}

func TestOnlyAWatchIsReadAhead(t *testing.T) {
	for target, want := range map[string]int{"/services?watch=true": 1, "/services": 100} {
		body := &countedBody{Reader: strings.NewReader(strings.Repeat("x", 100))}
		response, err := bufferWatches(body).RoundTrip(httptest.NewRequestWithContext(t.Context(), "GET", target, nil))
		for i := 0; i < 100 && err == nil; i++ {
			_, err = response.Body.Read(make([]byte, 1))
		}
		if err != nil || response.Body.Close() != nil || body.reads != want || !body.closed {
			t.Errorf("%s took %d reads, want %d; closed: %t; %v", target, body.reads, want, body.closed, err)
		}
	}
}
