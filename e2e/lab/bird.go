package lab

import (
	"bufio"
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"text/template"
	"time"
)

// The AS numbers of the lab.
const (
	RouterASN = 65000
	NodeASN   = 64512
)

const controlTimeout = 10 * time.Second

var (
	//go:embed bird.conf.tmpl
	birdText     string
	birdTemplate = template.Must(template.New("bird").Parse(birdText))

	// A reply line starts with a code and "-", or with a space to repeat the code.
	// The last has a code and a space.
	birdLine = regexp.MustCompile(`^(?:(\d{4})([ -])| )(.*)`)
)

// RouterConfig is how the router peers. The zero value is eBGP over IPv4, and announces nothing.
type RouterConfig struct {
	// ASN is the router's own. NodeASN makes the sessions iBGP.
	ASN uint32
	// SessionFamily is that of the sessions' addresses. Each carries routes of both families.
	SessionFamily Family
	// Announce is sent to the nodes. The router itself forwards nothing by these prefixes.
	Announce []netip.Prefix
	// SessionOptions is BIRD configuration for every session, such as `hold time 3;`.
	SessionOptions string
	// Extra is more BIRD configuration.
	Extra string
	// Sessions, if set, replaces the sessions that the other fields describe.
	Sessions string
	// Whole, if set, is the whole configuration but for the router ID and the log.
	Whole string
}

// Config returns the configuration in force, with its defaults filled in.
func (r *Router) Config() RouterConfig {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config
}

// Configure replaces the configuration. BIRD restarts only the sessions that must.
// If it rejects the new configuration, the old one stays.
func (r *Router) Configure(config RouterConfig) error {
	previous := r.Config()
	if err := r.writeConfig(config); err != nil {
		return err
	}
	if _, err := r.Command("configure"); err != nil {
		return errors.Join(err, r.writeConfig(previous))
	}
	return r.waitConfigured()
}

// Command sends BIRD a command of birdc, such as "show route all" or "restart node1".
func (r *Router) Command(command string) (string, error) {
	conn, err := dialControl(r.socketPath(), command)
	if err != nil {
		return "", err
	}
	lines := bufio.NewScanner(conn)
	var reply string
	_, err = readBIRDReply(lines) // The greeting.
	if err == nil {
		reply, err = readBIRDReply(lines)
	}
	if err := errors.Join(err, conn.Close()); err != nil {
		return "", fmt.Errorf("BIRD: %s: %w", command, err)
	}
	return reply, nil
}

// Log returns BIRD's log.
func (r *Router) Log() string { return r.bird.Log() }

// Signal sends a signal to BIRD.
func (r *Router) Signal(signal os.Signal) error { return r.bird.Signal(signal) }

func (r *Router) configPath() string { return workPath(r.Name + ".conf") }
func (r *Router) socketPath() string { return workPath(r.Name + ".sock") }

func (r *Router) start() error {
	err := r.writeConfig(RouterConfig{})
	if err != nil {
		return err
	}
	r.bird, err = r.Start("bird", "-f", "-c", r.configPath(), "-s", r.socketPath())
	if err != nil {
		return err
	}
	return r.waitConfigured()
}

func (r *Router) waitConfigured() error {
	return r.bird.waitUntil(func() error {
		status, err := r.Command("show status")
		if err == nil && !strings.Contains(status, "up and running") {
			return errors.New(status)
		}
		return err
	})
}

func (r *Router) writeConfig(config RouterConfig) error {
	config.ASN = cmp.Or(config.ASN, RouterASN)
	config.SessionFamily = cmp.Or(config.SessionFamily, IPv4)
	var text bytes.Buffer
	err := birdTemplate.Execute(&text, struct {
		RouterConfig
		Router   Addrs
		Nodes    []*Node
		NodeASN  uint32
		Channels []string
	}{config, r.Addrs, r.nodes, NodeASN, []string{"ipv4", "ipv6"}})
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config = config
	return os.WriteFile(r.configPath(), text.Bytes(), 0o644)
}

func readBIRDReply(lines *bufio.Scanner) (string, error) {
	const firstErrorCode, noSuchRoute = "8000", "8001"
	var reply strings.Builder
	for lines.Scan() {
		match := birdLine.FindStringSubmatch(lines.Text())
		if match == nil {
			return "", fmt.Errorf("unexpected line %q", lines.Text())
		}
		code, last, text := match[1], match[2] == " ", match[3]
		if code >= firstErrorCode && code != noSuchRoute {
			return "", errors.New(text)
		}
		reply.WriteString(text + "\n")
		if last {
			return reply.String(), nil
		}
	}
	return "", errors.Join(errors.New("the reply was cut short"), lines.Err())
}

// dialControl sends one command to a daemon's control socket, and returns it for the reply.
func dialControl(path, command string) (net.Conn, error) {
	conn, err := net.DialTimeout("unix", path, controlTimeout)
	if err != nil {
		return nil, err
	}
	err = conn.SetDeadline(time.Now().Add(controlTimeout))
	if err == nil {
		_, err = fmt.Fprintln(conn, command)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
