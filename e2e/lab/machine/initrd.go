package machine

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

//go:embed init.sh
var initScript []byte

// writeInitrd writes the archive from which the guest boots and then runs cmd.
func writeInitrd(path string, kernel tools.Kernel, cmd *exec.Cmd) error {
	drivers, err := kernel.ModuleFiles("virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p", "overlay")
	if err != nil {
		return err
	}
	// An absolute link would point out of the share.
	moduleDir, err := filepath.EvalSymlinks(kernel.Modules())
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	files := map[string]string{"busybox": "/bin/busybox"}
	for i, driver := range drivers {
		files[fmt.Sprintf("module-%02d", i)] = driver
	}

	var archive cpio
	for name, source := range files {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		archive.add(name, content)
	}
	archive.add("init", initScript)
	archive.add("settings", fmt.Appendf(nil, "modules=%s address=%s\n", quote(moduleDir), guestAddress))
	archive.add("job", fmt.Appendf(nil, "cd %s && exec /usr/bin/env -i %s\n",
		quote(dir), quote(slices.Concat(cmd.Env, cmd.Args)...)))
	archive.add("TRAILER!!!", nil)
	// The job holds the user's environment.
	return os.WriteFile(path, archive.Bytes(), 0o600)
}

// quote makes each word a literal for the shell.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// cpio is an archive in the "newc" format, which the kernel unpacks.
type cpio struct{ bytes.Buffer }

// add appends an executable file.
func (c *cpio) add(name string, content []byte) {
	const mode, links, size, nameSize = 1, 4, 6, 11
	header := [13]int{mode: unix.S_IFREG | 0o755, links: 1, size: len(content), nameSize: len(name) + 1}
	c.WriteString("070701")
	for _, field := range header {
		c.Write(fmt.Appendf(nil, "%08x", field))
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), content} {
		c.Write(part)
		c.Write(make([]byte, -c.Len()&3))
	}
}
