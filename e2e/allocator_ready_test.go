package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func allocatorProbe(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port)
}

func probedAt(port uint16) string { return "--metrics-bind-address=" + allocatorProbe(port).String() }

// allocatorSays waits until a replica's /readyz gives the status and the text.
func (t test) allocatorSays(port uint16, status int, text string) {
	t.Helper()
	t.Eventually(func() error {
		response, err := dc.Balancer.Get(allocatorProbe(port), "/readyz")
		if err == nil && (response.Status != status || !strings.Contains(response.Body, text)) {
			err = fmt.Errorf("/readyz says %d %q, want %d with %q", response.Status, response.Body, status, text)
		}
		return err
	})
}

// allocatorNotReady runs a replica, whose log may have errors, until it gives the reason.
func (t test) allocatorNotReady(reason, namespace string, sandbox lab.Sandbox, args ...string) {
	t.Helper()
	const port = 10303
	sandbox.Env = append(sandbox.Env, "POD_NAMESPACE="+namespace,
		"KUBERNETES_SERVICE_HOST=192.0.2.1", "KUBERNETES_SERVICE_PORT=6443")
	args = append([]string{"allocator", probedAt(port)}, args...)
	process, err := dc.Balancer.StartIn(sandbox, lab.Binary(), args...)
	t.Must(err)
	defer func() { t.Must(errors.Join(process.Signal(syscall.SIGTERM), process.Wait(labtest.Patience))) }()
	t.allocatorSays(port, http.StatusServiceUnavailable, reason)
}

func TestAllocatorIsReadyOnlyIfItCouldAssign(tt *testing.T) {
	const namespace = "fairlead-system"
	t := newTest(tt)
	for _, port := range []uint16{10301, 10302} { // the second stands by
		t.allocator(probedAt(port))
		t.allocatorSays(port, http.StatusOK, "ok")
	}

	as := func(account string) lab.Sandbox {
		token, err := dc.Cluster.ServiceAccountMount(t.Context(), namespace, account)
		t.Must(err)
		return lab.Sandbox{Mounts: []lab.Mount{token}}
	}
	t.allocatorNotReady("the API server cannot be reached", namespace, as("fairlead-allocator"),
		"--master=https://127.0.0.1:1")
	t.allocatorNotReady("it may not patch services/status", namespace, as("fairlead"))

	// Only an administrator may write to a namespace that does not exist, and so has no Role.
	kubeconfig := dc.Cluster.Kubeconfig
	administrator := lab.Sandbox{Mounts: []lab.Mount{{Source: kubeconfig, Target: kubeconfig, ReadOnly: true}}}
	t.allocatorNotReady("create that namespace", "missing", administrator, "--kubeconfig", kubeconfig)
}

func TestLongAllocatorIsNotReadyWhileTheAPIServerIsSilent(tt *testing.T) {
	ports := []uint16{10301, 10302}
	t := newTest(tt)
	for _, port := range ports {
		t.allocator(probedAt(port))
		t.allocatorSays(port, http.StatusOK, "ok")
	}

	t.alter(dc.Balancer, "nft 'table ip away { chain in { type filter hook input priority 0; "+
		"ip saddr 192.0.2.1 tcp sport 6443 drop; }; }'", "nft delete table ip away")
	silenced := time.Now()
	for _, port := range ports {
		t.allocatorSays(port, http.StatusServiceUnavailable, "the API server cannot be reached")
	}
	took := time.Since(silenced)
	t.Log("both said so after", took)
	if took > 30*time.Second {
		t.Error("that is too late")
	}

	t.shell(dc.Balancer, "nft flush table ip away")
	for _, port := range ports {
		t.allocatorSays(port, http.StatusOK, "ok")
	}
}
