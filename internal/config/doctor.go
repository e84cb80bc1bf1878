package config

import (
	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Doctor is everything that the operator chose for fairlead doctor.
type Doctor struct {
	OtherProxy model.OtherProxySettings

	set   *pflag.FlagSet
	proxy bool
}

// NewDoctor registers the flags of fairlead doctor.
func NewDoctor(set *pflag.FlagSet) *Doctor {
	d := &Doctor{set: set}
	set.BoolVar(&d.proxy, "proxy", true,
		"examine the node for an agent that is its proxy; without the flag, a running agent's own mode counts")
	registerOtherProxy(set, &d.OtherProxy)
	return d
}

// SpeakerOnly reports whether to examine the node for that mode, given whether an agent runs in it.
func (d *Doctor) SpeakerOnly(agentIs bool) bool {
	if d.set.Changed("proxy") {
		return !d.proxy
	}
	return agentIs
}
