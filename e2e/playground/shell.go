package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
	"github.com/fairlead-lb/fairlead/e2e/lab/machine"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const kubeconfigName = ".kube/config"

var (
	//go:embed files/greeting.txt
	greeting string
	//go:embed files/bird.conf
	birdConfig []byte
	//go:embed files/bashrc
	bashrc []byte
)

// makeHome makes the directory in which the shell starts, and has the router take its configuration from there.
// The shell is root's, so it gets a copy of the manifests and not the checkout.
func makeHome(ctx context.Context, c *cluster.Cluster) (string, error) {
	home := filepath.Join(machine.Dir(), "home")
	bin := filepath.Join(home, ".bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return "", err
	}
	birdc := fmt.Sprintf("#!/bin/sh\nexec \"$%s/bin/birdc\" -s \"$BIRD_SOCKET\" \"$@\"\n", tools.CacheVariable)
	err := errors.Join(
		os.CopyFS(filepath.Join(home, "manifests"), os.DirFS("manifests")),
		os.WriteFile(filepath.Join(home, "bird.conf"), birdConfig, 0o644),
		os.WriteFile(filepath.Join(home, ".bashrc"), bashrc, 0o644),
		os.WriteFile(filepath.Join(bin, "birdc"), []byte(birdc), 0o755),
		os.Symlink(os.Getenv(tools.BinaryVariable), filepath.Join(bin, "fairlead")),
		os.Symlink(filepath.Join(cluster.Cache().Bin(), "kubectl-fairlead"),
			filepath.Join(bin, "kubectl_complete-fairlead")),
		writeKubeconfig(c, filepath.Join(home, kubeconfigName)),
	)
	if err != nil {
		return "", err
	}
	return home, c.ConfigureRouter(ctx, filepath.Join(home, "bird.conf"))
}

// writeKubeconfig copies the administrator's, with a short name for its context: kubectl fairlead prints that.
func writeKubeconfig(c *cluster.Cluster, path string) error {
	config, err := clientcmd.LoadFromFile(c.Kubeconfig())
	if err != nil {
		return err
	}
	config.Contexts = map[string]*api.Context{c.Name: config.Contexts[config.CurrentContext]}
	config.CurrentContext = c.Name
	return clientcmd.WriteToFile(*config, path)
}

// runShell returns the exit code of a script, and 0 for a shell that somebody has typed in.
func runShell(ctx context.Context, c *cluster.Cluster, home string, onTerminal bool) (int, error) {
	shell := c.Command(ctx, "bash")
	shell.Dir = home
	shell.Env = append(shell.Env,
		"HOME="+home,
		"KUBECONFIG="+filepath.Join(home, kubeconfigName),
		"PATH="+filepath.Join(home, ".bin")+":"+os.Getenv("PATH"),
		"BIRD_SOCKET="+c.RouterSocket())
	shell.Stdin = os.Stdin
	shell.Stdout = os.Stdout
	shell.Stderr = os.Stderr
	// In a process group of its own, so that Ctrl-C reaches neither make nor the lab.
	shell.SysProcAttr = &syscall.SysProcAttr{Foreground: onTerminal}
	if onTerminal {
		// Bash would otherwise go by standard error too, which may be a file.
		shell.Args = append(shell.Args, "-i")
	}
	err := shell.Run()
	exit, ended := errors.AsType[*exec.ExitError](err)
	switch {
	case !ended:
		return 0, err
	case onTerminal:
		return 0, nil
	default:
		return max(exit.ExitCode(), 1), nil
	}
}
