package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

// Compiling for the other systems takes minutes. This finds the usual way of breaking that in a second.
func TestPluginImportsNothingOfLinux(t *testing.T) {
	for _, system := range []string{"darwin", "windows"} {
		imports := run(t, checkout, []string{"GOOS=" + system}, "go", "list", "-deps",
			"-f", `{{if and .Module .Module.Main}}{{join .Imports " "}}{{end}}`, "./cmd/kubectl-fairlead")
		expect.Says(t, imports, "internal/kube/inspect")
		for _, linuxOnly := range []string{"golang.org/x/sys/unix", "netlink", "internal/linux/"} {
			if strings.Contains(imports, linuxOnly) {
				t.Errorf("on %s, the plugin's packages import %s", system, linuxOnly)
			}
		}
	}
}

func TestLongPluginBuildsForEverySystem(t *testing.T) {
	dir := t.TempDir()
	run(t, checkout, nil, "make", "plugins", "PLUGIN_DIR="+dir)
	for _, system := range []string{"linux-%", "darwin-%", "windows-%.exe"} {
		for _, arch := range []string{"amd64", "arm64"} {
			_, err := os.Stat(filepath.Join(dir, "kubectl-fairlead-"+strings.Replace(system, "%", arch, 1)))
			check(t, err)
		}
	}
}
