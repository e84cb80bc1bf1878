package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process has used.
type Usage struct {
	// CPU includes that of the children that have ended.
	CPU            time.Duration
	AnonymousBytes int
	// PeakAnonymousBytes takes the mapped files to have been as large at the peak as they are now.
	PeakAnonymousBytes int
	ReadBytes          int
	Descriptors        int
	Children           int
}

// Usage reads the process's figures from /proc.
func (p *Process) Usage() (Usage, error) {
	const firstTime, tick = 11, 10 * time.Millisecond
	dir := fmt.Sprint("/proc/", p.PID())
	stat, statErr := os.ReadFile(dir + "/stat")
	status, statusErr := os.ReadFile(dir + "/status")
	counters, countersErr := os.ReadFile(dir + "/io")
	descriptors, err := os.ReadDir(dir + "/fd")
	err = errors.Join(statErr, statusErr, countersErr, err)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{Descriptors: len(descriptors)}
	_, fields, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(fields)[firstTime : firstTime+4] {
		ticks, _ := strconv.Atoi(field)
		usage.CPU += time.Duration(ticks) * tick
	}
	lists, _ := filepath.Glob(dir + "/task/*/children") // the pattern is well formed
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		usage.Children += len(strings.Fields(string(children)))
	}
	anonymous, anonymousErr := numberAfter("RssAnon:", status)
	resident, residentErr := numberAfter("VmRSS:", status)
	peak, peakErr := numberAfter("VmHWM:", status)
	usage.AnonymousBytes = anonymous << 10
	usage.PeakAnonymousBytes = (peak - (resident - anonymous)) << 10
	usage.ReadBytes, err = numberAfter("rchar:", counters)
	return usage, errors.Join(anonymousErr, residentErr, peakErr, err)
}

func numberAfter(label string, text []byte) (number int, err error) {
	_, rest, _ := strings.Cut(string(text), label)
	_, err = fmt.Sscan(rest, &number)
	return number, err
}
