package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/status"
)

// ErrNoAgent says that nothing listens at a socket.
var ErrNoAgent = errors.New("no agent answers")

// Client asks the agent whose socket is at this path.
type Client string

// Expected reports whether this machine is a node: an agent has made its directory here, or answers without one.
func (c Client) Expected(ctx context.Context) bool {
	if _, err := os.Stat(filepath.Dir(string(c))); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	conn, err := c.Dial(ctx)
	if err == nil {
		_ = conn.Close() // nothing was written to it
	}
	return !errors.Is(err, ErrNoAgent)
}

// Status asks whether the node is in sync.
func (c Client) Status(ctx context.Context) (status.Status, error) {
	return get[status.Status](ctx, c, "/status")
}

// Routes asks what is advertised.
func (c Client) Routes(ctx context.Context) (status.Routes, error) {
	return get[status.Routes](ctx, c, "/routes")
}

// Explain asks about a Service, by its name or by an address.
func (c Client) Explain(ctx context.Context, target string) (status.Explanation, error) {
	return get[status.Explanation](ctx, c, "/explain?target="+url.QueryEscape(target))
}

type answerType interface {
	status.Status | status.Routes | status.Explanation
}

func get[R answerType](ctx context.Context, socket Client, path string) (answer R, err error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx) }
	client := http.Client{
		Timeout:   time.Minute,
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+path, nil)
	if err != nil {
		return answer, err
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, errors.Unwrap(err) // the URL means nothing to the user
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		text, err := io.ReadAll(response.Body)
		return answer, errors.Join(errors.New(strings.TrimSpace(string(text))), err)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

// Dial connects to a socket of [Listen] or [ListenAbstract].
func (c Client) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", string(c))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		conn, err = dialAbstract(ctx, string(c))
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root may ask the agent at %s; use sudo, or kubectl exec", c)
	case err != nil:
		return nil, fmt.Errorf("%w at %s; "+
			"run this on a node whose agent runs, or in that agent's Pod with kubectl exec", ErrNoAgent, c)
	}
	return conn, nil
}
