package doctor

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

// needed are the modules of the default scheduler, the link and the rules.
var needed = []string{
	"ip_vs", "ip_vs_rr", "dummy", "nf_conntrack", "nf_tables", "nft_chain_nat", "nft_nat", "nft_masq", "nft_ct", "nft_fib_inet", "nft_reject_inet",
}

// modules reads the lists in the kernel's directory of modules, and loads none.
func modules(dir string, tree sysctl.Tree) []Finding {
	var found []Finding
	if _, err := tree.Get("net.ipv4.vs.conntrack"); err != nil {
		found = append(found, Finding{"modules", Warn, "IPVS is not loaded", `run "fairlead init" as root; the DaemonSet does that itself`})
	}
	loadable, err := os.ReadFile(filepath.Join(dir, "modules.dep"))
	if err != nil && len(found) > 0 {
		return []Finding{{"modules", Fail, "IPVS is not loaded, and " + dir + " has no modules", "install the kernel's modules, or run this on the host"}}
	} else if err != nil {
		return []Finding{outcome("modules", "IPVS is loaded; "+dir+" is not here to show the others", nil)}
	}
	builtIn, _ := os.ReadFile(filepath.Join(dir, "modules.builtin")) // a kernel may have none
	var missing []string
	for _, name := range needed {
		if file := "/" + name + ".ko"; !strings.Contains(string(loadable), file) && !strings.Contains(string(builtIn), file) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return []Finding{{"modules", Fail, "the kernel lacks " + strings.Join(missing, ", "), "install its extra modules, or boot one that has them"}}
	}
	return orElse(found, "modules", "all are there, and IPVS is loaded")
}
