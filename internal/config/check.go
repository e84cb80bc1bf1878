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
	Proxy  bool
	Mode   model.ProbeMode
	Parser model.ParserSettings
	Probe  model.CheckSettings
}

// NewCheck registers the flags of fairlead check.
func NewCheck(set *pflag.FlagSet) *Check {
	c := &Check{}
	set.SortFlags = false
	modes := oneOf(model.ProbeAuto, model.ProbeAlways, model.ProbeNever)
	set.Var(one(&c.Mode, "when", string(model.ProbeAuto), modes), "probe", "whether to ask the health ports: always, "+
		"never, or auto, which does without if no node can be reached and the Service depends on none")
	types := oneOf(model.NodeInternalIP, model.NodeHostName, model.NodeExternalIP,
		model.NodeInternalDNS, model.NodeExternalDNS)
	set.Var(listOr(&c.Probe.AddressTypes, "types", "InternalIP,Hostname,ExternalIP", types), "address-types",
		"which of a Node's addresses to probe, the preferred first; with none of them, its name")
	set.Var(one(&c.Probe.Timeout, "duration", "3s", parseTimeout), "timeout", "how long a node has to answer")
	set.Var(one(&c.Probe.HealthzPort, "port", strconv.Itoa(model.DefaultHealthzPort), parsePort), "healthz-port",
		"what to probe for a Service that has no health port")
	set.BoolVar(&c.Proxy, "proxy", true,
		"the agents have this flag; needed only for a node whose NodeReport cannot be read")
	set.BoolVar(&c.Probe.DrainOnCordon, "drain-on-cordon", false,
		"the agents have this flag; needed only for a node whose NodeReport cannot be read")
	RegisterAgentsParser(set, &c.Parser)
	return c
}

// RegisterAgentsParser registers the flag by which a command reads Services as the agents do.
func RegisterAgentsParser(set *pflag.FlagSet, parser *model.ParserSettings) {
	parser.NodePorts = model.PortRange{First: 1, Last: 65535}
	set.BoolVar(&parser.LegacyAnnotations, "legacy-annotations", false, "the agents have this flag")
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout <= 0 {
		return 0, errors.New("give a time with a unit, such as 500ms or 3s")
	}
	return timeout, nil
}
