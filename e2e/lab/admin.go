package lab

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path/filepath"
)

// Waiting asks the node's agent how many frontends it has yet to write. It starts no process, so it is quick.
func (n *Node) Waiting(ctx context.Context) (int, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(n.runDir, "fairlead", "agent.sock"))
	}
	client := http.Client{
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
		Timeout:   defaultTimeout,
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/status", nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	var status struct {
		Reason string
		Counts *struct{ Waiting int }
	}
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return 0, err
	}
	if status.Counts == nil {
		return 0, errors.New(status.Reason)
	}
	return status.Counts.Waiting, nil
}
