package lab

import (
	"encoding/csv"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	firstFrontendPort = 9000

	haproxyConfig = `global
	nbthread 1
	maxconn 1000
	stats socket %s

listen nodes
	mode tcp
	bind %s
	balance roundrobin
	timeout connect 2s
	timeout check 5s
	timeout client 10m
	timeout server 10m
	retries 0 # A retry would hide a lost connection.
	option httpchk GET /healthz
	default-server check port %d inter 250ms rise 1 fall 1
`
)

// HAProxy is an external load balancer in front of the nodes.
type HAProxy struct {
	// Frontend is where clients connect, with TCP.
	Frontend netip.AddrPort

	process *Process
	socket  string
	release func()
}

// StartHAProxy balances over nodePort on those nodes whose healthPort says 200.
func (l *Lab) StartHAProxy(family Family, nodePort, healthPort uint16) (*HAProxy, error) {
	n, err := l.frontends.take()
	if err != nil {
		return nil, err
	}
	base := workPath(l.Name("haproxy"))
	h := &HAProxy{
		Frontend: l.Balancer.AddrPort(family, firstFrontendPort+uint16(n)),
		socket:   base + ".sock",
		release:  sync.OnceFunc(func() { l.frontends.release(n) }),
	}
	config := fmt.Appendf(nil, haproxyConfig, h.socket, h.Frontend, healthPort)
	for _, node := range l.Nodes {
		config = fmt.Appendf(config, "\tserver %s %s\n", node.Name, node.AddrPort(family, nodePort))
	}
	if err := os.WriteFile(base+".cfg", config, 0o644); err != nil {
		return nil, err
	}
	h.process, err = l.Balancer.Start("haproxy", "-db", "-f", base+".cfg")
	if err != nil {
		return nil, err
	}
	if err := h.process.waitUntil(h.checkedAll); err != nil {
		return nil, errors.Join(err, h.Stop())
	}
	return h, nil
}

// Up returns the sorted names of the nodes to which HAProxy sends new connections.
func (h *HAProxy) Up() ([]string, error) {
	states, err := h.States()
	var up []string
	for _, state := range states {
		if state.Up {
			up = append(up, state.Node)
		}
	}
	return up, err
}

// WaitUp waits until exactly the named nodes are up.
func (h *HAProxy) WaitUp(timeout time.Duration, nodes ...string) error {
	want := slices.Sorted(slices.Values(nodes))
	return Eventually(timeout, func() error {
		got, err := h.Up()
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("HAProxy has %v up, want %v", got, want)
		}
		return err
	})
}

// ServerState is HAProxy's opinion of a node.
type ServerState struct {
	Node string
	Up   bool
	// Check is the last result: L7OK, L7STS for a bad status, L4CON for a refusal, INI for none yet.
	Check string
}

// States returns one state for each node, in the nodes' order.
func (h *HAProxy) States() ([]ServerState, error) {
	const (
		serversOnly         = "show stat -1 4 -1"
		name, status, check = 1, 17, 36
	)
	conn, err := dialControl(h.socket, serversOnly)
	if err != nil {
		return nil, err
	}
	table := csv.NewReader(conn)
	table.Comment = '#'
	rows, err := table.ReadAll()
	if err := errors.Join(err, conn.Close()); err != nil {
		return nil, err
	}
	var states []ServerState
	for _, row := range rows {
		if len(row) <= check {
			return nil, fmt.Errorf("HAProxy's statistics have a short row: %q", row)
		}
		// A star marks a check in progress.
		states = append(states, ServerState{
			Node:  row[name],
			Up:    strings.HasPrefix(row[status], "UP"),
			Check: strings.TrimPrefix(row[check], "* "),
		})
	}
	return states, nil
}

// Stop ends HAProxy.
func (h *HAProxy) Stop() error {
	defer h.release()
	return h.process.Kill()
}

// checkedAll fails while HAProxy only assumes that some node is up.
func (h *HAProxy) checkedAll() error {
	states, err := h.States()
	if slices.ContainsFunc(states, func(s ServerState) bool { return s.Check == "INI" }) {
		return fmt.Errorf("some nodes are not checked yet: %v", states)
	}
	return err
}
