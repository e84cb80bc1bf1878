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
	Descriptors    int
	Children       int
}

// Usage reads the process's figures from /proc.
func (p *Process) Usage() (Usage, error) {
	const firstTime, tick = 11, 10 * time.Millisecond
	dir := fmt.Sprint("/proc/", p.PID())
	stat, statErr := os.ReadFile(dir + "/stat")
	status, statusErr := os.ReadFile(dir + "/status")
	descriptors, err := os.ReadDir(dir + "/fd")
	err = errors.Join(statErr, statusErr, err)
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
	_, anonymous, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(anonymous, &usage.AnonymousBytes)
	usage.AnonymousBytes <<= 10
	return usage, err
}
