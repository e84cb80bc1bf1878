package tools

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	kernelVariable  = "FAIRLEAD_LAB_KERNEL"
	preferredSeries = "6.12"
	// kernelRevision changes with usefulModule, so that no cache lacks a module.
	kernelRevision = "r2"
)

// Kernel is the directory of a distribution's kernel, unpacked in the cache.
type Kernel string

// Image returns the path of the bootable image.
func (k Kernel) Image() string { return filepath.Join(string(k), "vmlinuz") }

// Modules returns the directory that belongs at /lib/modules.
func (k Kernel) Modules() string { return filepath.Join(string(k), "lib/modules") }

// ModuleFiles returns the files to load for the named modules, dependencies first.
func (k Kernel) ModuleFiles(names ...string) ([]string, error) {
	release, err := onlyMatch(filepath.Join(k.Modules(), "*"))
	if err != nil {
		return nil, err
	}
	argv := []string{
		"modprobe", "--dirname", string(k), "--set-version", filepath.Base(release), "--show-depends", "--all",
	}
	plan, err := outputIn("", append(argv, names...)...)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, file := range wordsAfter("insmod", plan) {
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files, nil
}

// Kernel returns the kernel that FAIRLEAD_LAB_KERNEL selects. FetchKernel fills it.
func (c Cache) Kernel() Kernel {
	return Kernel(c.Path("kernel-" + cmp.Or(os.Getenv(kernelVariable), "default") + "-" + kernelRevision))
}

// FetchKernel unpacks the selected kernel into the cache, and installs what its initrd needs.
func (c Cache) FetchKernel() error {
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("the guest is for amd64 only: on %s, use a kernel that has IPVS", runtime.GOARCH)
	}
	if err := Install("busybox-static", "xz-utils", "zstd"); err != nil {
		return err
	}
	if exists(c.Kernel().Image()) {
		return nil
	}
	return step("fetching a kernel for the guest with apt-get (it is unpacked, not installed)", func() error {
		packages, err := kernelPackages(os.Getenv(kernelVariable))
		if err != nil {
			return err
		}
		return c.staged(func(dir string) error {
			if err := unpack(dir, packages...); err != nil {
				return err
			}
			kernel := Kernel(filepath.Join(dir, "kernel"))
			if err := kernel.assemble(dir); err != nil {
				return err
			}
			return os.Rename(string(kernel), string(c.Kernel()))
		})
	})
}

// kernelPackages names the packages of the given series, or of any when series is empty.
func kernelPackages(series string) ([]string, error) {
	if err := refreshIndex(); err != nil {
		return nil, err
	}
	wanted := cmp.Or(series, preferredSeries)
	for _, meta := range []string{wanted + "-amd64", "amd64", "generic-" + wanted, "generic"} {
		packages := kernelDependencies("linux-image-" + meta)
		if len(packages) == 0 || series != "" && !strings.Contains(packages[0], "-"+series+".") {
			continue
		}
		// Ubuntu keeps the modules in packages of their own, one level further down.
		for _, pkg := range packages {
			packages = append(packages, kernelDependencies(pkg)...)
		}
		slices.Sort(packages)
		return slices.Compact(packages), nil
	}
	return nil, fmt.Errorf("apt offers no Linux %s: set %s to a series that it has", wanted, kernelVariable)
}

// kernelDependencies returns the images and modules that pkg needs: none if apt does not know it.
func kernelDependencies(pkg string) []string {
	// Anchored, since apt takes an unknown name for a pattern.
	exactName := "^" + strings.NewReplacer(".", "[.]", "+", "[+]").Replace(pkg) + "$"
	listing, err := outputIn("", "apt-cache", "depends", exactName)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(wordsAfter("Depends:", listing), func(name string) bool {
		isKernel := strings.HasPrefix(name, "linux-image-") || strings.HasPrefix(name, "linux-modules-")
		return !isKernel || strings.Contains(name, "unsigned")
	})
}

// assemble moves the image and the modules out of the unpacked packages, and indexes the modules.
func (k Kernel) assemble(unpacked string) error {
	image, err := onlyMatch(filepath.Join(unpacked, "boot/vmlinuz-*"))
	if err != nil {
		return err
	}
	release := strings.TrimPrefix(filepath.Base(image), "vmlinuz-")
	modules := filepath.Join(unpacked, "usr/lib/modules")
	if !exists(modules) {
		modules = filepath.Join(unpacked, "lib/modules")
	}
	if err := os.MkdirAll(filepath.Dir(k.Modules()), 0o755); err != nil {
		return err
	}
	if err := os.Rename(modules, k.Modules()); err != nil {
		return err
	}
	if err := os.Rename(image, k.Image()); err != nil {
		return err
	}
	if err := trimModules(filepath.Join(k.Modules(), release, "kernel")); err != nil {
		return err
	}
	return run("", "depmod", "--basedir", string(k), release)
}

// trimModules deletes the drivers of hardware that the guest lacks, and
// decompresses the other modules, which would take long on an emulated CPU.
func trimModules(root string) error {
	byExtension := map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !usefulModule(path) {
			return os.Remove(filepath.Join(root, path))
		}
		byExtension[filepath.Ext(path)] = append(byExtension[filepath.Ext(path)], path)
		return nil
	})
	if err != nil {
		return err
	}
	for extension, argv := range map[string][]string{".xz": {"unxz"}, ".zst": {"unzstd", "--rm"}} {
		if files := byExtension[extension]; len(files) > 0 {
			if err := run(root, slices.Concat(argv, files)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func usefulModule(path string) bool {
	switch top, _, _ := strings.Cut(path, "/"); top {
	case "drivers":
		return strings.Contains(path, "virtio") ||
			slices.Contains([]string{"drivers/net", "drivers/net/bonding"}, filepath.Dir(path)) ||
			strings.Contains(path, "vxlan")
	case "fs":
		return slices.Contains([]string{"fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs"}, filepath.Dir(path))
	default:
		return top != "sound"
	}
}

func onlyMatch(pattern string) (string, error) {
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return "", err
	}
	if len(matches) != 1 {
		return "", fmt.Errorf("%s matches %d files, want one", pattern, len(matches))
	}
	return matches[0], nil
}
