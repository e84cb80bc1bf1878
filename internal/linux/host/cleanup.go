package host

import (
	"errors"
	"io/fs"
)

// RemoveFiles removes what an agent leaves under [StateDir], once its virtual servers have gone.
func (n *Host) RemoveFiles() error {
	if err := n.Ledger.WritePending(); err != nil {
		return err
	}
	// The ledger stays if it holds files that are not ours. A killed agent leaves its sockets.
	for _, path := range []string{string(n.Ledger.files), Socket, HandoverSocket} {
		err := removeIfThere(path)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return Marker(SessionRecord).Set(false)
}
