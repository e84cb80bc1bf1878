package lab

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The offsets in struct seccomp_data, of the low half of an argument on a little-endian machine.
const (
	syscallNumber = 0
	firstArgument = 16
	thirdArgument = 32
)

// forbidProxying has the thread's children killed when they open generic netlink,
// which IPVS is reached by, or netfilter's. Neither can then be touched, nor its module loaded.
func forbidProxying() error {
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		verdict = unix.BPF_RET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: load, K: syscallNumber},
		{Code: ifEqual, K: unix.SYS_SOCKET, Jf: 5},
		{Code: load, K: firstArgument},
		{Code: ifEqual, K: unix.AF_NETLINK, Jf: 3},
		{Code: load, K: thirdArgument},
		{Code: ifEqual, K: unix.NETLINK_GENERIC, Jt: 2},
		{Code: ifEqual, K: unix.NETLINK_NETFILTER, Jt: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
		{Code: verdict, K: unix.SECCOMP_RET_KILL_PROCESS},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return fmt.Errorf("installing a seccomp filter: %w", errno)
	}
	return nil
}
