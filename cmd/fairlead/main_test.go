package main

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

// execute runs a command line. Every command but version is disarmed first:
// should parsing let one through, it would change this machine's kernel.
func execute(t *testing.T, line string) (output string, err error) {
	t.Helper()
	return executeArgs(t, strings.Fields(line))
}

func executeArgs(t *testing.T, args []string) (output string, err error) {
	t.Helper()
	root := newRoot()
	for _, cmd := range root.Commands() {
		if cmd.Name() != "version" {
			cmd.RunE = func(*cobra.Command, []string) error {
				t.Errorf("%q got past parsing", args)
				return nil
			}
		}
	}
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(&out)
	err = runCommand(t.Context(), root, args)
	return out.String(), err
}

func TestVersionNamesTheBuild(t *testing.T) {
	defer func(was string) { version = was }(version)
	for linked, shown := range map[string]string{"v1.2.3": "v1.2.3", "": "devel"} {
		version = linked
		want := "fairlead " + shown + " " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH + "\n"
		if got, err := execute(t, "version"); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestVersionNamesTheCommit(t *testing.T) {
	defer func(was string) { commit = was }(commit)
	commit = "0123abc"
	if got, err := execute(t, "version"); err != nil || !strings.HasSuffix(got, " commit 0123abc\n") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestShellCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"completion bash":          "__start_fairlead",
		"completion zsh":           "#compdef fairlead",
		"__complete exp":           "explain\t",
		"__complete run --dry":     "--dry-run\t",
		"__complete status -o tab": "table\n",
	} {
		if got, err := execute(t, line); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %.200q, %v; want %q", line, got, err, want)
		}
	}
}

func TestMistakesGiveOneErrorWithTheRemedy(t *testing.T) {
	for line, words := range map[string][]string{
		"run --masquerade-all false":               {`"fairlead run"`, `"false"`, "--flag=false"},
		"run --cluster-cidr 10.0.0.0/8, fd00::/48": {`"fd00::/48"`, "commas and no spaces"},
		"init now":                     {`"fairlead init" takes no arguments`},
		"cleanup all":                  {`"fairlead cleanup" takes no arguments`},
		"version short":                {`"fairlead version" takes no arguments`},
		"run --cluster-asn=private":    {"--cluster-asn", "give an AS number", `see "fairlead run --help"`},
		"run --kubeconfig":             {"--kubeconfig", `see "fairlead run --help"`},
		"cleanup --dry-run":            {"--dry-run", `see "fairlead cleanup --help"`},
		"explain":                      {"takes one argument", "NAMESPACE/NAME"},
		"status -o name":               {"give table, wide, json or yaml"},
		"check a/b --address-types=ip": {"InternalIP, Hostname"},
		"clenup":                       {"unknown command", "cleanup"},
	} {
		t.Run(line, func(t *testing.T) {
			output, err := execute(t, line)
			for _, word := range words {
				if err == nil || !strings.Contains(err.Error(), word) {
					t.Errorf("got %v, want an error that says %q", err, word)
				}
			}
			// main prints the error, which a page of usage would bury.
			if output != "" {
				t.Errorf("also printed %q", output)
			}
		})
	}
}

func TestOneErrorCoversEveryFlagOfAnotherProxy(t *testing.T) {
	for line, words := range map[string][]string{
		"run --hairpin-mode --nodeport-bindon-all-ip=false --ipvs-graceful-termination --bgp-port 1790": {
			"--hairpin-mode: drop it", "--nodeport-addresses=primary", "--ipvs-graceful-period=0s",
			"--peer-router-ports", "--advertise-loadbalancer-ip=false",
		},
		"run --proxy-mode=ipvs -v=2":            {"--proxy-mode: drop it", "--v: use --log-level"},
		"run -v2":                               {"unknown shorthand flag"},
		"run --hairpin --run-router":            {"unknown flag: --hairpin ", "--run-router: drop it"},
		"run --cluster-asn=x --run-router":      {"give an AS number", "--run-router: drop it"},
		"--run-router=true --cluster-asn=1":     {`go after "fairlead run"`, "--run-router: drop it"},
		"allocator --loadbalancer-ip-range=1/8": {"use an AddressPool"},
	} {
		_, err := execute(t, line)
		if err == nil {
			t.Fatalf("%s: got no error", line)
		}
		expect.Says(t, err.Error(), words...)
	}
}

func TestPasswordInAFlagIsInNoOutput(t *testing.T) {
	const remedy = "--peer-router-passwords-file"
	for _, c := range []struct {
		args   []string
		remedy string
	}{
		{[]string{"run", "--peer-router-passwords=hunter2"}, remedy},
		{[]string{"run", "--peer-router-passwords", "one,", "hunter2"}, remedy},
		{[]string{"run", "--peer-router-passwords hunter2"}, remedy},
		{[]string{"run", "-peer-router-passwords=hunter2"}, remedy},
		{[]string{"run", "\u2013peer-router-passwords=hunter2"}, remedy},
		{[]string{"run", "--peer_router_passwords=hunter2"}, remedy},
		{[]string{"run", "--cluster-asn", "--peer-router-passwords=hunter2"}, remedy},
		{[]string{"run", "--cluster-asn=1 --peer-router-passwords=hunter2"}, remedy},
		{[]string{"--peer-router-passwords", "one", "hunter2"}, remedy},
		{[]string{"run", "--nodes-full-mesh-password=hunter2"}, "drop it"},
		{[]string{"run", "--peer-router-passwords-file", "one", "hunter2"}, "takes only flags"},
		{[]string{"run", "--master=ftp://admin:hunter2/3@api.test"}, "give the API server's URL"},
		{[]string{"run", "--master=ftp://admin:hunter2@api.test"}, "give the API server's URL"},
	} {
		output, err := executeArgs(t, c.args)
		if err == nil || !strings.Contains(err.Error(), c.remedy) || strings.Contains(output+err.Error(), "hunter2") {
			t.Errorf("%q gave %q and %v; want %q, and no password", c.args, output, err, c.remedy)
		}
	}
}

func TestOnlyAPortInUseIsBlamedOnKubeProxy(t *testing.T) {
	expect.Says(t, healthzError(syscall.EADDRINUSE).Error(), "stop kube-proxy")
	if err := healthzError(syscall.EADDRNOTAVAIL); strings.Contains(err.Error(), "kube-proxy") {
		t.Errorf("got %v", err)
	}
}
