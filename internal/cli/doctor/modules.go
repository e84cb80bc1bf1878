package doctor

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/linux/host"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
)

var neededModules = host.NeededModules

// checkModules reads the lists in the kernel's directory of modules, and loads none.
func checkModules(dir string, tree sysctl.Tree) Finding {
	_, err := tree.Get("net.ipv4.vs.conntrack")
	ipvsLoaded := err == nil
	missing, err := missingModules(dir)
	switch {
	case err != nil && ipvsLoaded:
		return passed("modules", "IPVS is loaded; "+dir+" is not here to show the others")
	case err != nil:
		return failure("modules", "IPVS is not loaded, and "+dir+" has no modules",
			"install the kernel's modules, or run this on the host")
	case len(missing) > 0:
		return failure("modules", "the kernel lacks "+strings.Join(missing, ", "),
			"install its extra modules, or boot one that has them")
	case !ipvsLoaded:
		return warning("modules", "IPVS is not loaded", runInitOrDaemonSet)
	}
	return passed("modules", "all are there, and IPVS is loaded")
}

func missingModules(dir string) ([]string, error) {
	loadable, err := os.ReadFile(filepath.Join(dir, "modules.dep"))
	if err != nil {
		return nil, err
	}
	builtIn, _ := os.ReadFile(filepath.Join(dir, "modules.builtin")) // a kernel may have none
	listed := string(loadable) + "\n" + string(builtIn)
	var missing []string
	for _, name := range neededModules {
		if !strings.Contains(listed, "/"+name+".ko") {
			missing = append(missing, name)
		}
	}
	return missing, nil
}
