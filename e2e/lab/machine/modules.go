package machine

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

var modules = []string{
	"veth", "bridge", "br_netfilter", "dummy", "sctp", "nf_conntrack", "nf_tables", "ip_vs", "nlmon",
	// The kernel would load these itself, but under emulation three agents that start together wait long for that.
	"nft_chain_nat", "nft_nat", "nft_masq", "nft_ct", "nft_fib_inet", "nft_reject_inet",
	"nft_queue", "nfnetlink_queue",
}

// kernelWillDo reports whether the lab can run on this kernel and leave its network as it is.
func kernelWillDo() bool {
	for _, module := range modules {
		if !loaded(module) && exec.Command("modprobe", "--dry-run", module).Run() != nil {
			return false
		}
	}
	// Loading br_netfilter would put the machine's own bridges under its firewall.
	bridges, err := filepath.Glob("/sys/class/net/*/bridge")
	return loaded("br_netfilter") || err == nil && len(bridges) == 0
}

func loaded(module string) bool { return exists("/sys/module/" + module) }

func loadModules() error {
	for _, module := range slices.DeleteFunc(slices.Clone(modules), loaded) {
		cmd := exec.Command("modprobe", module)
		if module == "dummy" {
			// By default it adds a link to the machine's own namespace.
			cmd.Args = append(cmd.Args, "numdummies=0")
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("loading %s (set %s=1 to use a guest instead): %w: %s", module, guestVariable, err, out)
		}
	}
	return nil
}
