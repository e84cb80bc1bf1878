package host

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Release returns the kernel's version.
func Release() string {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	return unix.ByteSliceToString(name.Release[:])
}

// CheckRelease requires 5.9. Before it, IPVS stalls a reused source port for a
// second, and nftables cannot refuse a packet in prerouting.
func CheckRelease(release string) error {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err == nil && (major < 5 || major == 5 && minor < 9) {
		return &model.RemediableError{
			Problem: "this kernel is Linux " + release,
			Remedy:  "upgrade the node to 5.9 or later",
		}
	}
	return nil
}

// CheckPrivileges requires NET_ADMIN.
func CheckPrivileges() error {
	held, err := capabilities()
	if err != nil {
		return fmt.Errorf("read the process's capabilities: %w", err)
	}
	if held&(1<<unix.CAP_NET_ADMIN) == 0 {
		return &model.RemediableError{
			Problem: "the capability NET_ADMIN is missing",
			Remedy:  "run as root, or add it to the container's securityContext",
		}
	}
	return nil
}

func mayLoadModules() bool {
	held, err := capabilities()
	return err == nil && held&(1<<unix.CAP_SYS_MODULE) != 0
}

// capabilities returns the first 32 of the effective set.
func capabilities() (uint32, error) {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets[0].Effective, err
}
