package machine

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// lifelineVariable holds the path of a file that the outside process has locked. The lock goes however that process
// ends, and unlike a signal or a descriptor it is seen across sudo.
const lifelineVariable = "FAIRLEAD_LAB_LIFELINE"

// holdLifeline returns the locked file. Closing it ends the machine.
func holdLifeline() (*os.File, error) {
	file, err := os.CreateTemp("", "fairlead-lab-lifeline-")
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

// removeLifeline is for a machine that ended before awaitLifeline could remove the file.
func removeLifeline(file *os.File) error {
	if err := os.Remove(file.Name()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// awaitLifeline returns once the outside process has let go.
func awaitLifeline() error {
	file, err := os.Open(os.Getenv(lifelineVariable))
	if err != nil {
		return err
	}
	// At once, since nobody may be left to do it later.
	err = os.Remove(file.Name())
	if err == nil {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
	return errors.Join(err, file.Close())
}
