package lab

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
)

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Get makes an HTTP request from the host, on a new connection. It fails as Ask does.
func (h *Host) Get(to netip.AddrPort, path string, options ...DialOption) (Response, error) {
	client := http.Client{
		Timeout: dialSettingsOf(options).timeout,
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				return h.Dial(TCP, to, options...)
			},
		},
	}
	response, err := client.Get("http://" + to.String() + path)
	if err != nil {
		return Response{}, classify(err)
	}
	body, err := io.ReadAll(response.Body)
	answer := Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
	return answer, errors.Join(classify(err), response.Body.Close())
}
