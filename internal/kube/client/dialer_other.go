//go:build !linux

package client

import "syscall"

// setUserTimeout does nothing here. Only the kubectl plugin runs on these systems, and it watches nothing.
func setUserTimeout(_, _ string, _ syscall.RawConn) error { return nil }
