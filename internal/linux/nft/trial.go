package nft

import (
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// trialTableName keeps a trial away from the table that serves.
const trialTableName = tableName + "-trial"

// Try has the kernel check the sets, chains and rules of these settings, in a transaction that it then drops.
// Nothing changes, though the kernel may load modules.
func Try(settings Settings) error {
	declaration, err := declare(settings)
	if err != nil {
		return err
	}
	s, err := openSocket()
	if err != nil {
		return err
	}
	defer s.close()
	return slices.Concat(script{addTable()}, declaration).run(func(requests ...netlink.Message) error {
		for i, request := range requests {
			requests[i] = inTable(trialTableName, request)
		}
		return s.try(requests...)
	})
}

// inTable returns the same request about another table.
func inTable(name string, request netlink.Message) netlink.Message {
	ours := attributes{}.WithString(unix.NFTA_TABLE_NAME, tableName)
	other := attributes{}.WithString(unix.NFTA_TABLE_NAME, name)
	header := request.Data[:netfilterHeaderSize]
	body := request.Data[netfilterHeaderSize+len(ours):]
	request.Data = slices.Concat(header, other, body)
	return request
}
