package nft

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Chain is a chain of anybody's table.
type Chain struct {
	Table, Name string
	// DropsForwarded says that it drops forwarded packets by default.
	DropsForwarded bool
}

// Chains lists the chains of a netfilter family, or with NFPROTO_UNSPEC of all.
// While somebody else writes, the list may lack some.
func Chains(family uint8) ([]Chain, error) {
	s, err := openSocket()
	if err != nil {
		return nil, fmt.Errorf("list the nftables chains: %w", err)
	}
	defer s.close()
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_GETCHAIN, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: family})
	answers, err := s.ask(request.Serialize())
	if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list the nftables chains: %w", err)
	}

	const drop = 0
	is := func(value []byte, want uint32) bool { return len(value) == 4 && binary.BigEndian.Uint32(value) == want }
	var chains []Chain
	for _, answer := range answers {
		chain := attributes(answer)
		hook := attributes(chain[unix.NFTA_CHAIN_HOOK])[unix.NFTA_HOOK_HOOKNUM]
		chains = append(chains, Chain{
			Table:          unix.ByteSliceToString(chain[unix.NFTA_CHAIN_TABLE]),
			Name:           unix.ByteSliceToString(chain[unix.NFTA_CHAIN_NAME]),
			DropsForwarded: is(hook, unix.NF_INET_FORWARD) && is(chain[unix.NFTA_CHAIN_POLICY], drop),
		})
	}
	return chains, nil
}
