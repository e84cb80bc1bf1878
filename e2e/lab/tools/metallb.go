package tools

import (
	"os"
	"path/filepath"
	"strings"
)

// MetalLBVersion is that of the MetalLB in the lab.
const MetalLBVersion = "0.16.2"

// The programs that MetalLB puts in Bin.
const (
	MetalLBSpeaker    = "metallb-speaker"
	MetalLBController = "metallb-controller"
)

const metalLBModule = "go.universe.tf/metallb"

// MetalLBConfig returns the path at which MetalLB puts a file of the module's directory "config".
func (c Cache) MetalLBConfig(elem ...string) string {
	return c.Path("metallb", MetalLBVersion, filepath.Join(elem...))
}

// MetalLB puts MetalLB's speaker and controller in Bin, and its manifests at MetalLBConfig.
func (c Cache) MetalLB() error {
	if c.has(MetalLBVersion, MetalLBSpeaker, MetalLBController) && exists(c.MetalLBConfig()) {
		return nil
	}
	return step("building MetalLB "+MetalLBVersion+" from its Go module (several minutes)", func() error {
		return c.staged(c.buildMetalLB)
	})
}

func (c Cache) buildMetalLB(dir string) error {
	if err := writeGoMod(dir, "require "+metalLBModule+" v"+MetalLBVersion); err != nil {
		return err
	}
	for _, program := range []string{MetalLBSpeaker, MetalLBController} {
		pkg := metalLBModule + "/" + strings.TrimPrefix(program, "metallb-")
		err := run(dir, "env", "CGO_ENABLED=0", "go", "build", "-mod=mod", "-ldflags=-s", "-o", program, pkg)
		if err != nil {
			return err
		}
	}
	source, err := outputIn(dir, "go", "list", "-m", "-f", "{{.Dir}}", metalLBModule)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(c.MetalLBConfig()); err != nil {
		return err
	}
	if err := os.CopyFS(c.MetalLBConfig(), os.DirFS(filepath.Join(strings.TrimSpace(source), "config"))); err != nil {
		return err
	}
	return c.adopt(dir, MetalLBVersion, MetalLBSpeaker, MetalLBController)
}
