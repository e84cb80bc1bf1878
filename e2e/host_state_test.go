package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// asNobody calls do on a host, on a thread that has no privileges meanwhile.
func asNobody(on *lab.Host, do func() error) error {
	const nobody, unchanged = 65534, ^uintptr(0)
	return on.Do(func() error {
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			return errno
		}
		err := do()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, 0, unchanged); errno != 0 {
			panic(errno)
		}
		return err
	})
}

// beside runs a program among an agent's mounts.
func beside(agent *lab.Agent, args ...string) func() (string, error) {
	return func() (string, error) {
		return agent.Node.Run("nsenter", append([]string{"--mount", "--target", strconv.Itoa(agent.PID())}, args...)...)
	}
}

func TestHostServesWithAFullStateFolder(tt *testing.T) {
	const problem = "/run/fairlead cannot be written (no space left on device)"
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	agent := t.startAfter(node, "mount -t tmpfs -o nr_inodes=1 full /run/fairlead")
	lb := t.steered(newLoadBalancer(local), pod.Ready())
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), pod)
	t.Eventually(dc.Client.Connects(lb.nodePort(node, lab.IPv4, lab.TCP)))
	t.logged(agent, problem)
	t.shows(beside(agent, lab.Binary(), "status"), "is in sync", problem)
	t.shows(beside(agent, lab.Binary(), "doctor"), "state WARN "+problem, "an agent runs")
	t.assertOnlyRootIsAnswered(agent)

	// With room again, the records are written.
	t.shows(beside(agent, "mount", "-o", "remount,nr_inodes=1000", "/run/fairlead"))
	record := fmt.Sprintf("tcp_%s_%d", node.V4, lab.NodePort(lb.Service, lab.TCP))
	t.shows(beside(agent, "ls", "/run/fairlead/servers"), record)
	t.shows(fairlead(node, "status"), "is in sync", "!HostMisconfigured")
	t.Must(agent.Kill())
	t.restartWith(node) // so that the NodePorts are in the node's own ledger
	t.settle()
}

func TestHostNamesAStateFolderThatTakesOnlyEmptyFiles(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	agent := t.startAfter(node,
		"mount -t tmpfs -o size=4k full /run/fairlead && head -c 4096 /dev/zero >/run/fairlead/filler")
	t.logged(agent, "/run/fairlead cannot be written (no space left on device)")
	t.Must(agent.Kill())
	t.restartWith(node)
	t.settle()
}

func (t test) assertOnlyRootIsAnswered(agent *lab.Agent) {
	t.Helper()
	sockets, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", agent.PID()))
	t.Must(err)
	name := regexp.MustCompile(`@/run/fairlead/agent\.sock\S+`).FindString(string(sockets))
	var conn net.Conn
	dial := func() (err error) {
		conn, err = net.Dial("unix", name)
		return err
	}
	ask := func() string {
		_, _ = io.WriteString(conn, "GET /status HTTP/1.0\r\n\r\n") // the agent may have hung up already
		answer, _ := io.ReadAll(conn)
		t.Must(conn.Close())
		return string(answer)
	}
	t.Must(agent.Node.Do(dial))
	if ask() == "" {
		t.Errorf("root got no answer at %s", name)
	}
	t.Must(asNobody(agent.Node.Host, dial))
	if answer := ask(); answer != "" {
		t.Errorf("another user was told: %s", answer)
	}
}

func TestHostRunsOneAgentWithNoStateFolder(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod := t.Pod(node)
	lb := t.steered(newLoadBalancer(local), pod.Ready())
	agent := t.startAfter(node, "mount -t tmpfs -o ro read-only /run")
	t.announced(lb, node)
	t.reaches(dc.Client, lab.TCP, lb.nodePort(node, lab.IPv4, lab.TCP), pod)
	t.logged(agent, "/run/fairlead cannot be written")
	// This one can lock the folder, which the first does not see.
	second, err := node.Start(lab.Binary(), "cleanup")
	t.refuses(second, err, "another Fairlead agent", "stop it first")
	t.Must(agent.Kill())

	// No user keeps an agent from starting by taking the names of its sockets.
	for _, name := range []string{"@fairlead/lock", "@/run/fairlead/agent.sock.0"} {
		var listener net.Listener
		err := asNobody(node.Host, func() (err error) {
			listener, err = net.Listen("unix", name)
			return err
		})
		t.Must(err)
		t.Defer(listener.Close)
	}
	agent = t.startAfter(node, "mount --bind -o ro /run/fairlead /run/fairlead")
	t.shows(fairlead(node, "status"), "is in sync", "cannot be written (read-only file system)")
	second, err = node.Start(lab.Binary(), "cleanup")
	t.refuses(second, err, "another Fairlead agent", "stop it first")
	t.Must(agent.Kill())
}
