package sysctl

import (
	"errors"
	"io"
	"os"
)

// Polled is a [Tree] for the parameters that are read again and again. It keeps their files open,
// since opening one costs several times as much as reading it. It is not safe for concurrent use.
type Polled struct {
	Tree
	files map[string]*os.File
}

// NewPolled returns a Polled, which opens each file when it is first read.
func NewPolled(tree Tree) *Polled { return &Polled{Tree: tree, files: map[string]*os.File{}} }

// Get reads a parameter.
func (p *Polled) Get(name string) (int, error) {
	if file := p.files[name]; file != nil {
		if value, err := reread(file); err == nil {
			return value, nil
		}
		_ = file.Close() // its module has been unloaded, and may be back
		delete(p.files, name)
	}
	file, err := os.Open(p.path(name))
	if err != nil {
		return 0, err
	}
	p.files[name] = file
	return reread(file)
}

// Close releases the files.
func (p *Polled) Close() {
	for _, file := range p.files {
		_ = file.Close() // it was only read
	}
	clear(p.files)
}

func reread(file *os.File) (int, error) {
	var text [32]byte // enough for any number
	length, err := file.ReadAt(text[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return parseValue(text[:length])
}
