package config

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

func (f *Flags) registerLayer2(set *pflag.FlagSet) {
	timers := &f.config.Layer2
	set.Var(one(&timers.Timeout, "time", "500ms", parseLayer2Timeout), "layer2-timeout",
		"silence after which other nodes take this one's layer 2 VIPs; it sends five heartbeats in that time")
	set.Var(one(&timers.RestartTime, "duration", "30s", parseSeconds), "layer2-restart-time",
		"how long they leave it those VIPs while its agent restarts, if its kernel answers")
}

func parseLayer2Timeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout < 100*time.Millisecond || timeout > time.Minute {
		return 0, errors.New("give a time from 100ms to 60s")
	}
	return timeout, nil
}
