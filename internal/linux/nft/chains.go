package nft

import (
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Chain is a chain of anybody's table.
type Chain struct{ Table, Name string }

// Chains lists the chains of a netfilter family, or with NFPROTO_UNSPEC of all.
// While somebody else writes, the list may lack some.
func Chains(family uint8) ([]Chain, error) {
	s, err := openSocket()
	if err != nil {
		return nil, fmt.Errorf("list the nftables chains: %w", err)
	}
	defer s.close()
	found, err := s.query(newRequest(family, unix.NFT_MSG_GETCHAIN, netlink.Dump, nil))
	if err != nil {
		return nil, fmt.Errorf("list the nftables chains: %w", err)
	}

	var chains []Chain
	for _, chain := range found {
		chains = append(chains, Chain{
			Table: chain.GetString(unix.NFTA_CHAIN_TABLE),
			Name:  chain.GetString(unix.NFTA_CHAIN_NAME),
		})
	}
	return chains, nil
}
