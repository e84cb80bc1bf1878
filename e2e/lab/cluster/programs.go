package cluster

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = template.Must(template.ParseFS(templateFiles, "templates/*"))
)

// temporaryName is the TMPDIR of the cluster's programs. They end by a kill, so what they leave must go with the
// cluster's own files. QEMU, for one, keeps a node's writes there.
const temporaryName = "tmp"

func (c *Cluster) environment() []string {
	return append(os.Environ(), "TMPDIR="+c.Path(temporaryName))
}

// Command returns a command that runs outside the nodes, with kubectl and helm set up for the cluster.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(c.environment(),
		"KUBECONFIG="+c.Kubeconfig(),
		"KUBECACHEDIR="+c.Path("kubectl"),
		"HELM_CACHE_HOME="+c.Path("helm"),
		"HELM_CONFIG_HOME="+c.Path("helm"),
		"HELM_DATA_HOME="+c.Path("helm"))
	// A child that holds the output open must not outlast the deadline.
	cmd.WaitDelay = time.Second
	return cmd
}

// Shell runs a bash script in dir, to its first failure, and returns its standard output.
func (c *Cluster) Shell(ctx context.Context, dir, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*Patience)
	defer cancel()
	cmd := c.Command(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	return tools.Output(cmd)
}

// Apply creates or changes the objects of a YAML stream.
func (c *Cluster) Apply(ctx context.Context, objects string) error {
	cmd := c.Command(ctx, "kubectl", "apply", "--filename=-")
	cmd.Stdin = strings.NewReader(objects)
	_, err := tools.Output(cmd)
	return err
}

func (c *Cluster) run(ctx context.Context, program string, args ...string) error {
	_, err := tools.Output(c.Command(ctx, program, args...))
	return err
}

// serve starts a program that runs until Stop, and writes its output to NAME.log.
func (c *Cluster) serve(name, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = c.Path()
	cmd.Env = c.environment()
	// Out of the terminal's reach: Ctrl-C ends the whole namespace.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := c.startLogged(name, cmd); err != nil {
		return err
	}
	c.daemons = append(c.daemons, cmd)
	return nil
}

func (c *Cluster) startLogged(name string, cmd *exec.Cmd) error {
	log, err := os.Create(c.Path(name + ".log"))
	if err != nil {
		return err
	}
	cmd.Stdout = log
	cmd.Stderr = log
	return errors.Join(cmd.Start(), log.Close())
}

// hasEnded leaves the process for kill to wait for.
func hasEnded(cmd *exec.Cmd) bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err != nil || info.Signo != 0
}

func kill(cmd *exec.Cmd) error {
	if err := cmd.Process.Kill(); err != nil {
		return err
	}
	_, err := cmd.Process.Wait()
	return err
}

// render writes a template to a file in Path of the same name.
func (c *Cluster) render(name string) error { return renderTo(c.Path(name), name, c.settings()) }

func renderTo(path, name string, data settings) error {
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, name, data); err != nil {
		return err
	}
	return writeFile(path, text.Bytes(), 0o644)
}

func writeFile(path string, content []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}

func copyFile(from, to string, mode os.FileMode) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, content, mode)
}
