package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const (
	guestAddress = "192.0.2.2"
	tapName      = "guest"

	bootAttempts = 3
	bootTimeout  = time.Minute
	maxCPUs      = 4
)

var errNoBoot = errors.New("the guest did not boot")

// guest is a QEMU machine whose root is a throwaway overlay of this one's files.
type guest struct {
	qemu   []string
	kernel tools.Kernel
	initrd string
	// console holds the kernel's messages.
	console string
	// status gets one line when the guest is up, and then the exit code.
	status string
	// rewrites gets a line for each call of RewriteFile.
	rewrites string
}

func runInGuest(cmd *exec.Cmd) (int, error) {
	cache, err := tools.OpenCache()
	if err != nil {
		return 0, err
	}
	g := guest{
		qemu:     cache.QEMU(),
		kernel:   cache.Kernel(),
		initrd:   filepath.Join(Dir(), "initrd"),
		console:  filepath.Join(Dir(), "console.log"),
		status:   filepath.Join(Dir(), "status"),
		rewrites: filepath.Join(Dir(), "rewrites"),
	}
	if err := writeInitrd(g.initrd, g.kernel, cmd); err != nil {
		return 0, fmt.Errorf("making the guest's initrd: %w", err)
	}
	kvm := g.kvmWorks()
	// An emulated boot sometimes hangs.
	for range bootAttempts {
		err = g.run(kvm)
		if !errors.Is(err, errNoBoot) {
			break
		}
	}
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, tail(g.console))
	}
	lines := g.statusLines()
	if len(lines) < 2 {
		return 0, fmt.Errorf("the guest crashed:\n%s", tail(g.console))
	}
	if err := g.applyRewrites(); err != nil {
		return 0, fmt.Errorf("rewriting a file for the guest: %w", err)
	}
	return strconv.Atoi(lines[1])
}

// run boots the guest and waits until it has powered off.
func (g guest) run(kvm bool) error {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	watchdog := time.AfterFunc(bootTimeout, func() {
		if len(g.statusLines()) == 0 {
			kill()
		}
	})
	defer watchdog.Stop()

	qemu := g.command(ctx, g.arguments(kvm)...)
	qemu.Stderr = os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := runWithPipes(qemu, os.Stdout, os.Stderr)
	if len(g.statusLines()) == 0 {
		return errors.Join(errNoBoot, err)
	}
	return err
}

func (g guest) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, g.qemu[0], slices.Concat(g.qemu[1:], args)...)
}

// statusLines returns what the guest has reported: nothing, until QEMU has made the file.
func (g guest) statusLines() []string {
	status, err := os.ReadFile(g.status)
	if err != nil {
		return nil
	}
	return strings.Fields(string(status))
}

func (g guest) arguments(kvm bool) []string {
	accelerator, cpu, label := "tcg,thread=multi", "qemu64", "emulation"
	// Emulated timers are too uneven for the kernel's checks of them.
	cmdline := "console=ttyS0 quiet panic=-1 oops=panic mitigations=off init_on_alloc=0 no_timer_check tsc=reliable"
	if kvm {
		accelerator, cpu, label = "kvm", "host", "KVM"
	}
	fmt.Fprintf(os.Stderr, "lab: booting a guest under %s\n", label)
	args := []string{
		"-nodefaults", "-no-reboot", "-display", "none",
		"-accel", accelerator, "-cpu", cpu, "-smp", strconv.Itoa(min(runtime.NumCPU(), maxCPUs)), "-m", "3G",
		"-kernel", g.kernel.Image(), "-initrd", g.initrd, "-append", cmdline, "-serial", "file:" + g.console,
		"-fsdev", "local,id=files,path=/,readonly=on,security_model=none,multidevs=remap",
		"-device", "virtio-9p-pci,fsdev=files,mount_tag=files",
		"-netdev", "tap,id=link,script=no,downscript=no,ifname=" + tapName,
		"-device", "virtio-net-pci,netdev=link,romfile=",
		"-device", "virtio-serial-pci",
	}
	for i, path := range []string{"/dev/fd/3", "/dev/fd/4", g.status, g.rewrites} {
		args = append(args,
			"-chardev", fmt.Sprintf("file,id=port%d,path=%s", i+1, path),
			"-device", fmt.Sprintf("virtserialport,nr=%d,chardev=port%[1]d", i+1))
	}
	return args
}

// runWithPipes runs cmd with its descriptors from 3 up copied to outputs.
// QEMU opens them by name, which would truncate a file and fail on a socket.
func runWithPipes(cmd *exec.Cmd, outputs ...io.Writer) error {
	var copies errgroup.Group
	for _, output := range outputs {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, w)
		copies.Go(func() error {
			_, err := io.Copy(output, r)
			return errors.Join(err, r.Close())
		})
	}
	err := cmd.Run()
	for _, w := range cmd.ExtraFiles {
		err = errors.Join(err, w.Close())
	}
	return errors.Join(err, copies.Wait())
}
