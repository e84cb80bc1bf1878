package client

import (
	"bufio"
	"io"
	"net/http"
)

const watchBufferSize = 64 << 10

// bufferedWatches reads the bodies of watches in large pieces. client-go makes two small reads
// for each event, and while a list is streamed, HTTP/2 answers every few of them with a window update.
type bufferedWatches struct{ next http.RoundTripper }

func bufferWatches(next http.RoundTripper) http.RoundTripper { return bufferedWatches{next} }

func (t bufferedWatches) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = bufferedBody{bufio.NewReaderSize(response.Body, watchBufferSize), response.Body}
	}
	return response, err
}

type bufferedBody struct {
	io.Reader
	io.Closer
}
