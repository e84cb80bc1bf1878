package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// rewritesPort matches the guest's end of guest.rewrites.
const rewritesPort = "/dev/vport*p4"

// rewrite is the new content of a file.
type rewrite struct {
	Path    string
	Content []byte
}

// RewriteFile replaces the content of a file, which keeps its owner and mode. Unlike any other write in a guest,
// it also reaches the real file, when the guest ends.
func RewriteFile(path string, content []byte) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	change := rewrite{Path: path, Content: content}
	if err := change.apply(); err != nil {
		return err
	}
	if !inGuest {
		return nil
	}
	ports, err := filepath.Glob(rewritesPort)
	if err != nil || len(ports) != 1 {
		return errors.Join(fmt.Errorf("the guest has no port %s", rewritesPort), err)
	}
	port, err := os.OpenFile(ports[0], os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(port).Encode(change), port.Close())
}

func (r rewrite) apply() error {
	file, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(r.Content)
	return errors.Join(err, file.Close())
}

// applyRewrites does outside what RewriteFile did in the guest.
func (g guest) applyRewrites() error {
	sent, err := os.ReadFile(g.rewrites)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(sent) {
		var change rewrite
		if err := json.Unmarshal(line, &change); err != nil {
			return err
		}
		if err := change.apply(); err != nil {
			return err
		}
	}
	return nil
}
