package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxAtOnce stays under the usual limit of 1,024 open files.
const maxAtOnce = 900

// refusedOnWindows is WSAECONNREFUSED, which is not ECONNREFUSED there.
const refusedOnWindows = syscall.Errno(10061)

// Options say how to reach the nodes, and what their agents were told.
type Options model.CheckSettings

// Snapshot is what the nodes' answers are compared with.
type Snapshot struct {
	model.ServiceSnapshot
	// Reports has those that count, by their nodes' names.
	Reports map[string]*model.NodeReport
}

// Probe asks all nodes at once.
func Probe(ctx context.Context, s Snapshot, opts Options) Probes {
	nodes := make([]NodeResult, len(s.Nodes))
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	for i, host := range s.Nodes {
		group.Go(func() error {
			nodes[i] = opts.check(ctx, s, host)
			return nil
		})
	}
	_ = group.Wait() // a failure is a row
	return sum(nodes)
}

func sum(nodes []NodeResult) Probes {
	result := Probes{Agree: len(nodes) > 0, Nodes: nodes}
	for _, node := range nodes {
		result.Agree = result.Agree && node.Agrees
		if node.Got != nil && node.Got.Status == http.StatusOK {
			result.Serving++
		}
	}
	return result
}

func (o Options) check(ctx context.Context, s Snapshot, host model.AddressedNode) NodeResult {
	report := s.Reports[host.Name]
	if report != nil {
		o.SpeakerOnly = report.SpeakerOnly
		// The Node says whether it is marked or cordoned, and is more recent. The report says whether a cordon counts.
		o.DrainOnCordon = report.Drained
	}
	port, family := s.Service.HealthPort, model.IPv4
	if port == 0 {
		port = o.HealthzPort
	}
	if len(s.Service.ClusterIPs) > 0 {
		family = model.FamilyOf(s.Service.ClusterIPs[0])
	}
	address := o.address(host, family)
	url := "http://" + net.JoinHostPort(address, strconv.Itoa(int(port))) + "/healthz"
	node := NodeResult{Name: host.Name, URL: url}
	if addr, err := netip.ParseAddr(address); err == nil {
		family = model.FamilyOf(addr)
	}

	got, err := o.ask(ctx, node.URL, &family)
	node.Expected, node.Reason = o.expect(s.ServiceState, host, family)
	node.reached = got.reached
	if err != nil {
		node.Reason = err.Error()
		return node
	}
	node.Got = &got.Answer
	// Only its agent knows whether a node that is not Ready has been so since it started. Both answers may be right.
	if !host.Ready && node.Expected.Status == http.StatusOK && got.Status == http.StatusServiceUnavailable {
		node.Expected.Status = http.StatusServiceUnavailable
		node.Reason = "the node is not Ready, and may not have been since it started"
	}
	switch answeredFor := model.NamespacedName(got.Service); {
	case s.Service.HealthPort != 0 && answeredFor != s.Service.Name:
		node.Reason = "the answer is not this Service's; see what holds the port"
	case report == nil && !o.SpeakerOnly && host.Drained && got.Status == http.StatusOK:
		node.Reason = "the node is drained; if its agent has --proxy=false, pass that here too"
	case got.Status != node.Expected.Status || got.LocalEndpoints != node.Expected.LocalEndpoints:
		node.Reason = "unless the endpoints have just changed, run fairlead explain on the node"
	default:
		node.Agrees = true
	}
	return node
}

// address takes the first type that the Node has, and of that type one in the Service's family if it can.
func (o Options) address(host model.AddressedNode, family model.Family) string {
	for _, kind := range o.AddressTypes {
		first := ""
		for _, a := range host.Addresses {
			if a.Type != kind {
				continue
			}
			if addr, err := netip.ParseAddr(a.Address); err == nil && model.FamilyOf(addr) == family {
				return a.Address
			}
			first = cmp.Or(first, a.Address)
		}
		if first != "" {
			return first
		}
	}
	return host.Name
}

type reply struct {
	Answer
	Service struct{ Namespace, Name string }
	// reached says that the node took the connection, or refused it.
	reached bool
}

// ask notes the family in which a name was reached.
func (o Options) ask(ctx context.Context, url string, family *model.Family) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		r.reached = true
		if remote, ok := info.Conn.RemoteAddr().(*net.TCPAddr); ok {
			*family = model.FamilyOf(remote.AddrPort().Addr().Unmap())
		}
	}})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return r, errors.New("the Node's address is neither an IP address nor a host name")
	}
	// Like a load balancer, a bare transport uses no proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		r.reached = r.reached || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows)
		return r, o.explain(err)
	}
	defer func() { _ = response.Body.Close() }()
	// Another program's answer names no Service.
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&r)
	r.Status = response.StatusCode
	return r, nil
}

func (o Options) explain(err error) error {
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return errors.New("the name does not resolve; choose another address with --address-types")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s; check the node, its agent and any firewall", o.Timeout)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EHOSTUNREACH) {
		return fmt.Errorf("%w; check the node, and the route to it", err)
	}
	if o.SpeakerOnly {
		return fmt.Errorf("%w; check that the node's other proxy runs, and serves this port", err)
	}
	return fmt.Errorf("%w; check that the node's agent runs", err)
}
