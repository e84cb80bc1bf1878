package host

import (
	"io/fs"
	"slices"
	"strings"
)

// NeededModules are those of the default scheduler, the link, the sweeps and the rules.
var NeededModules = []string{
	"ip_vs", "ip_vs_rr", "dummy", "nf_conntrack", "nf_conntrack_netlink", "nf_tables",
	"nft_chain_nat", "nft_nat", "nft_masq", "nft_ct", "nft_fib_inet", "nft_reject_inet",
}

// wantedModules adds the scheduler of session affinity and the queues of hand-back, without which the agent serves.
var wantedModules = slices.Concat(NeededModules, []string{"ip_vs_mh", "nft_queue", "nfnetlink_queue"})

// loadAtBoot is the remedy where no Pod may load a module.
const loadAtBoot = "have the host load them at boot; on Talos, list them under machine.kernel.modules"

// AdviseOnModules names the modules that are there and not loaded, if the kernel loads none on demand.
// root is the root of the file system.
func AdviseOnModules(root fs.FS, release string) []Advice {
	read := func(path string) (string, error) {
		text, err := fs.ReadFile(root, path)
		return strings.TrimSpace(string(text)), err
	}
	loader, err := read("proc/sys/kernel/modprobe")
	disabled, _ := read("proc/sys/kernel/modules_disabled")
	if err != nil || loader != "" && disabled != "1" {
		return nil
	}
	loadable, _ := read("lib/modules/" + release + "/modules.dep") // without it, all may be built in
	var unloaded []string
	for _, name := range wantedModules {
		_, err := fs.Stat(root, "sys/module/"+name)
		if err != nil && strings.Contains(loadable, "/"+name+".ko") {
			unloaded = append(unloaded, name)
		}
	}
	if len(unloaded) == 0 {
		return nil
	}
	return []Advice{{
		Problem: "This kernel loads no module on demand, and has not loaded " + strings.Join(unloaded, ", "),
		Remedy:  loadAtBoot,
	}}
}
