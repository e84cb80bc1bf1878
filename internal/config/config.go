// Package config turns flags and kube-proxy's file into one validated Config.
// Every error names the flag or the field, and the remedy.
package config

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/logging"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Config is everything that the operator chose, sorted by who uses it.
type Config struct {
	File    string   // kube-proxy's, if any
	Ignored []string // its fields that are set, and have no effect
	Notes   []string // what was not taken as it stands, or will not work
	DryRun  bool

	API
	MasterFrom string // where kube-proxy's kubeconfig was, if Master is from there

	Pod    model.NamespacedName // the agent's own; its name is empty outside one
	Parser model.ParserSettings
	Plan   model.PlanSettings

	// OtherProxy counts only with Plan.SpeakerOnly.
	OtherProxy model.OtherProxySettings

	Rules model.RuleSettings
	// PodsFromNode takes the pod CIDRs of Rules from the Node object.
	PodsFromNode   bool
	GracefulPeriod time.Duration
	StuckAfter     time.Duration
	MaxStaleView   time.Duration // 0 for no limit
	Timeouts       model.IPVSTimeouts
	Conntrack      model.ConntrackSettings

	HandBack model.HandBackSettings
	Layer2   model.Layer2Timers

	BGP             model.BGPSettings
	ReadyWithoutBGP bool
	Healthz         netip.AddrPort // not valid when turned off
	Metrics         netip.AddrPort // the same
	Probes          netip.AddrPort // valid when the kubelet's probes need another port than Healthz
	ServiceMetrics  bool
	ProfilingPort   uint16 // 0 when turned off
	Log             logging.Options
}

// inPod goes by the environment that the manifests give.
func (c *Config) inPod() bool { return c.Pod.Name != "" }

func (c *Config) notef(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// API says where the API server is.
type API struct{ Kubeconfig, Master string }

// Register registers its flags.
func (a *API) Register(set *pflag.FlagSet) {
	set.StringVar(&a.Kubeconfig, "kubeconfig", "", "kubeconfig `file`; without one, the Pod's ServiceAccount is used")
	set.Var(one(&a.Master, "URL", "", parseMaster), "master",
		"the API server's own address; it replaces the one in the kubeconfig or the Pod's environment")
}

func registerLog(set *pflag.FlagSet, log *logging.Options) {
	set.Var(one(&log.Level, "level", "info", oneOf(logging.Levels...)), "log-level", "debug, info, warn or error")
	set.Var(one(&log.Format, "format", "json", oneOf(logging.JSON, logging.Console)), "log-format", "json or console")
}
