package host

import (
	"errors"
	"io/fs"
)

// RemoveFiles removes what an agent leaves under [StateDir], once its virtual servers have gone.
func RemoveFiles() error {
	// The ledger stays if it holds files that are not ours. A killed agent leaves its sockets.
	ledger := string(newLedger(StateDir).files)
	for _, path := range []string{ledger, Socket, HandoverSocket, SessionRecord, string(WasReadyMarker)} {
		err := removeIfThere(path)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
