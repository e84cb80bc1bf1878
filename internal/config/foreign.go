package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// passwordFlag finds kube-router's flags that hold a password, however they are dashed, quoted or joined to others.
var passwordFlag = regexp.MustCompile(
	`(?i)(?:^|[^\w/.-])\p{Pd}+(peer[-_]router[-_]passwords?|nodes[-_]full[-_]mesh[-_]password)(?:$|[^\w-])`)

// HasPassword reports whether a command line holds a password.
// Such a line must not be parsed, since an error may quote any argument.
func HasPassword(args []string) bool { return slices.ContainsFunc(args, passwordFlag.MatchString) }

// ForeignFlagsError says what to do about each flag of kube-proxy or kube-router that is in args and not in own.
// It is nil if there is none, and quotes no value.
func ForeignFlagsError(args []string, own *pflag.FlagSet) error {
	var lines []string
	var fromKubeRouter bool
	for _, arg := range args {
		name := flagName(arg)
		if own.Lookup(name) != nil {
			continue
		}
		remedy, found := remedyFor(name, kubeRouterFlags)
		fromKubeRouter = fromKubeRouter || found
		if !found {
			remedy, found = remedyFor(name, kubeProxyFlags)
		}
		line := fmt.Sprintf("  --%s: %s", name, remedy)
		if found && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if fromKubeRouter {
		lines = append(lines, kubeRouterDefaults)
	}
	return fmt.Errorf("these flags are kube-proxy's or kube-router's, and not Fairlead's:\n%s",
		strings.Join(lines, "\n"))
}

// flagName is empty for an argument that is no flag.
func flagName(arg string) string {
	if match := passwordFlag.FindStringSubmatch(arg); match != nil {
		if strings.HasPrefix(strings.ToLower(match[1]), "nodes") {
			return "nodes-full-mesh-password"
		}
		return "peer-router-passwords"
	}
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return dashed(name)
}

// dashed takes underscores for dashes, as kube-proxy does.
func dashed(name string) string { return strings.ReplaceAll(name, "_", "-") }

func remedyFor(name string, all []advice) (remedy string, found bool) {
	for _, advice := range all {
		if slices.Contains(strings.Fields(advice.flags), name) {
			return advice.remedy, true
		}
	}
	return "", false
}
