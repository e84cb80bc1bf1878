package nft

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// DeleteTable removes another program's table of the family ip or ip6, if it is there.
func DeleteTable(family model.Family, name string) error {
	s, err := openSocket()
	if err != nil {
		return err
	}
	defer s.close()
	table := attributes{}.WithString(unix.NFTA_TABLE_NAME, name)
	err = s.commit(newRequest(netfilterFamilies[family], unix.NFT_MSG_DELTABLE, 0, table))
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("delete the nftables table %s %s: %w", ipText(family), name, err)
	}
	return nil
}
