package lab

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"path/filepath"

	"github.com/fairlead-lb/fairlead/internal/status"
)

// GetAdmin makes an HTTP request on the socket /run/fairlead/agent.sock of the node.
func (n *Node) GetAdmin(path string) (Response, error) {
	socket := filepath.Join(n.runDir, "fairlead", "agent.sock")
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	client := http.Client{Timeout: adminTimeout, Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
	response, err := client.Get("http://agent" + path)
	if err != nil {
		return Response{}, err
	}
	body, err := io.ReadAll(response.Body)
	answer := Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
	return answer, errors.Join(err, response.Body.Close())
}

// Waiting asks the node's agent how many frontends it has yet to write.
func (n *Node) Waiting() (int, error) {
	response, err := n.GetAdmin("/status")
	if err != nil {
		return 0, err
	}
	var status struct {
		Reason string
		Counts *struct{ Waiting int }
	}
	if err := json.Unmarshal([]byte(response.Body), &status); err != nil {
		return 0, err
	}
	if status.Counts == nil {
		return 0, errors.New(status.Reason)
	}
	return status.Counts.Waiting, nil
}

// HandBack asks the node's agent what it has done with strays.
func (n *Node) HandBack() (status.HandBack, error) {
	response, err := n.GetAdmin("/status")
	if err != nil {
		return status.HandBack{}, err
	}
	var s status.Status
	if err := json.Unmarshal([]byte(response.Body), &s); err != nil || s.HandBack == nil {
		return status.HandBack{}, errors.Join(errors.New(n.Name+" says nothing of hand-back"), err)
	}
	return *s.HandBack, nil
}
