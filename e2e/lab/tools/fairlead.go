package tools

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// BinaryVariable names the environment variable that holds the path of the agent under test.
const BinaryVariable = "FAIRLEAD_BINARY"

// Fairlead returns the path of the agent under test: FAIRLEAD_BINARY if that is
// set, and otherwise a static build of the checkout around the working directory.
func (c Cache) Fairlead() (string, error) {
	if given := os.Getenv(BinaryVariable); given != "" {
		path, err := filepath.Abs(given)
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", BinaryVariable, err)
		}
		return path, nil
	}
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	// One file per checkout: go build skips the link when that file is up to date.
	path := c.Path("builds", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))), "fairlead")
	return path, step("building ./cmd/fairlead", func() error {
		return run(root, "env", "CGO_ENABLED=0", "go", "build", "-o", path, "./cmd/fairlead")
	})
}

// Checkout returns the root of the checkout around the working directory.
func Checkout() (string, error) {
	goMod, err := outputIn("", "go", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	return filepath.Dir(strings.TrimSpace(goMod)), nil
}

// FairleadArchive returns the path at which FairleadImage puts the image.
func (c Cache) FairleadArchive() string { return c.Path("builds", "fairlead.oci.tar") }

// FairleadImage builds the image of the checkout around the working directory, as a release does.
func (c Cache) FairleadImage(name string) error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	return step("building the image with make oci", func() error {
		return run(root, "make", "oci", "IMAGE="+name, "PLATFORMS=linux/amd64", "OCI="+c.FairleadArchive())
	})
}

// BuildOwn puts a static program of the checkout in Bin.
func (c Cache) BuildOwn(program, pkg string, linkerFlags ...string) error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	ldflags := strings.Join(append([]string{"-ldflags=-s"}, linkerFlags...), " ")
	return run(root, "env", "CGO_ENABLED=0", "go", "build", ldflags, "-o", filepath.Join(c.Bin(), program), pkg)
}
