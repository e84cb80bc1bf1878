package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Check is everything that the operator chose for fairlead check.
type Check struct {
	Kubeconfig, Context string
	Proxy               bool
	Parser              model.ParserSettings
	Probe               model.CheckSettings
}

// NewCheck registers the flags of fairlead check.
func NewCheck(set *pflag.FlagSet) *Check {
	c := &Check{Parser: model.ParserSettings{NodePorts: model.PortRange{First: 1, Last: 65535}}}
	set.SortFlags = false
	set.StringVar(&c.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default as kubectl)")
	set.StringVar(&c.Context, "context", "", "`name` of the kubeconfig's context")
	types := oneOf(model.NodeInternalIP, model.NodeHostName, model.NodeExternalIP,
		model.NodeInternalDNS, model.NodeExternalDNS)
	set.Var(listOr(&c.Probe.AddressTypes, "types", "InternalIP,Hostname,ExternalIP", types), "address-types",
		"which of a Node's addresses to probe, the preferred first; with none of them, its name")
	set.Var(one(&c.Probe.Timeout, "duration", "3s", parseTimeout), "timeout", "how long a node has to answer")
	set.Var(one(&c.Probe.HealthzPort, "port", strconv.Itoa(model.DefaultHealthzPort), parsePort), "healthz-port",
		"what to probe for a Service that has no health port")
	set.BoolVar(&c.Proxy, "proxy", true,
		"the agents have this flag; with false, expect the answers of a proxy that knows of no drain")
	set.BoolVar(&c.Probe.DrainOnCordon, "drain-on-cordon", false, "the agents have this flag")
	set.BoolVar(&c.Parser.LegacyAnnotations, "legacy-annotations", false, "the agents have this flag")
	return c
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout <= 0 {
		return 0, errors.New("give a time with a unit, such as 500ms or 3s")
	}
	return timeout, nil
}
