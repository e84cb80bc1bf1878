package doctor

import (
	"context"
	"errors"
	"net/netip"
	"os"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// checkNFT has the kernel check the agent's own rules, with settings that use every kind of match.
func checkNFT(context.Context) Finding {
	return trialFinding(nft.Try(nft.Settings{RuleSettings: model.RuleSettings{
		PodCIDRs:  model.Prefixes{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.51.100.0/24")},
		PodLink:   "cni0",
		NodePorts: model.PortRange{First: 30000, Last: 32767},
	}}))
}

func trialFinding(err error) Finding {
	const check = "nft"
	switch {
	case errors.Is(err, os.ErrPermission):
		return failure(check, "the rules could not be tried: "+err.Error(), "run as root, or with NET_ADMIN")
	case err != nil:
		return failure(check, "the kernel does not take Fairlead's rules: "+err.Error(),
			`run "fairlead init" as root; the kernel must also have nft_ct, nft_nat, nft_masq, nft_chain_nat, `+
				"nft_fib_inet and nft_reject_inet")
	}
	return passed(check, "the kernel takes Fairlead's nftables rules")
}
