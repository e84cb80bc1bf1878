package model

import (
	"fmt"
	"slices"
	"strings"
)

// Scheduler is the kernel's name for an IPVS scheduling method.
type Scheduler string

// The schedulers that need special treatment.
const (
	RoundRobin Scheduler = "rr"
	SourceHash Scheduler = "sh"
	MaglevHash Scheduler = "mh"
)

var schedulers = []string{"dh", "fo", "lblc", "lblcr", "lc", "mh", "nq", "ovf", "rr", "sed", "sh", "twos", "wlc", "wrr"}

// ParseScheduler reads a scheduler's name, whatever its case and padding.
func ParseScheduler(text string) (Scheduler, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(schedulers, name) {
		return "", fmt.Errorf("not an IPVS scheduler; use one of %s", strings.Join(schedulers, ", "))
	}
	return Scheduler(name), nil
}
