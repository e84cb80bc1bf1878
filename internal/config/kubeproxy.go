package config

import (
	"fmt"
	"slices"
	"strings"
)

// proxyFields gives the flag for each field of a KubeProxyConfiguration that has one, by its path in lower case.
//
// hostnameOverride is not among them: the file is shared, and Kubespray writes one host's name into it.
var proxyFields = map[string]string{
	"healthzbindaddress":              "healthz-bind-address",
	"metricsbindaddress":              "metrics-bind-address",
	"clustercidr":                     "cluster-cidr",
	"detectlocalmode":                 "detect-local-mode",
	"detectlocal.bridgeinterface":     "pod-bridge-interface",
	"detectlocal.interfacenameprefix": "pod-interface-name-prefix",
	"nodeportaddresses":               "nodeport-addresses",
	"iptables.masqueradeall":          "masquerade-all",
	"nftables.masqueradeall":          "masquerade-all",
	"ipvs.scheduler":                  "ipvs-scheduler",
	"ipvs.tcptimeout":                 "ipvs-tcp-timeout",
	"ipvs.tcpfintimeout":              "ipvs-tcpfin-timeout",
	"ipvs.udptimeout":                 "ipvs-udp-timeout",
	"conntrack.maxpercore":            "conntrack-max-per-core",
	"conntrack.min":                   "conntrack-min",
	"conntrack.tcpestablishedtimeout": "conntrack-tcp-timeout-established",
	"conntrack.tcpclosewaittimeout":   "conntrack-tcp-timeout-close-wait",
	"conntrack.udptimeout":            "conntrack-udp-timeout",
	"conntrack.udpstreamtimeout":      "conntrack-udp-timeout-stream",
	"conntrack.tcpbeliberal":          "conntrack-tcp-be-liberal",
}

// zeroCounts lists the fields in which null asks for the default, and 0 for the kernel's own value.
var zeroCounts = []string{
	"conntrack.maxpercore",
	"conntrack.min",
	"conntrack.tcpestablishedtimeout",
	"conntrack.tcpclosewaittimeout",
}

// zero reports whether the field says nothing. kubeadm writes out every field.
func (s setting) zero() bool {
	switch strings.ToLower(s.text) {
	case "":
		return true
	case "0", "0s", "false":
		return !slices.Contains(zeroCounts, strings.ToLower(s.path))
	}
	return false
}

// readFile gives the flags that were not set their values from --config.
func (f *Flags) readFile() error {
	if f.config.File == "" {
		return nil
	}
	text, err := readText(f.config.File, maxFileSize)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	f.file, err = parseProxyFile(text)
	if err == nil {
		err = f.takeSettings(f.file.settings)
	}
	if err != nil {
		return fmt.Errorf("--config %s: %w", f.config.File, err)
	}
	return nil
}

func (f *Flags) takeSettings(settings []setting) error {
	nftablesMode := slices.ContainsFunc(settings, func(s setting) bool {
		return strings.EqualFold(s.path, "mode") && strings.EqualFold(s.text, "nftables")
	})
	// The IPVS mode reads the section iptables.
	otherMode := "nftables.masqueradeall"
	if nftablesMode {
		otherMode = "iptables.masqueradeall"
	}
	conntrackByFlag := f.set.Changed("conntrack-tcp-timeout-established")
	for _, s := range settings {
		path := strings.ToLower(s.path)
		switch {
		case s.zero(), path == "kind", path == "apiversion", f.set.Changed(proxyFields[path]):
		case path == "clientconnection.kubeconfig":
			f.file.kubeconfig = s.text
		case proxyFields[path] == "", path == otherMode:
			f.config.Ignored = append(f.config.Ignored, s.path)
		default:
			if err := f.takeSetting(s); err != nil {
				return err
			}
		}
	}
	if nftablesMode && !f.set.Changed("nodeport-addresses") {
		f.config.Plan.NodePortPrimary = true // that mode's default
	}
	// A file that kube-proxy accepts must not clash with a default of ours.
	c := &f.config
	if !conntrackByFlag && !f.set.Changed("ipvs-tcp-timeout") && c.Conntrack.TCPEstablished > 0 {
		c.Timeouts.TCP = min(c.Timeouts.TCP, c.Conntrack.TCPEstablished)
	}
	return nil
}

func (f *Flags) takeSetting(s setting) error {
	flag := f.set.Lookup(proxyFields[strings.ToLower(s.path)])
	if flag.Value.Type() == "bool" {
		on, ok := parseSwitch(s.text)
		if !ok {
			return fmt.Errorf("%s: %.60q: give true or false", s.path, s.text)
		}
		s.text = fmt.Sprint(on)
	}
	if err := flag.Value.Set(s.text); err != nil {
		return fmt.Errorf("%s: %.60q: %w", s.path, s.text, err)
	}
	flag.Changed = true
	f.fromFile[flag.Name] = true
	return nil
}

// parseSwitch knows the words of YAML 1.1, as Kubernetes does.
func parseSwitch(text string) (on, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
