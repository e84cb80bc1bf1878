package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// NFT is a version of the program nft. Hosts have many, and an older one can crash on the sets that a newer one made.
type NFT struct{ Version, suite string }

// The versions that the lab runs, whichever the machine has.
var (
	OldNFT = NFT{Version: "1.0.6", suite: "bookworm"}
	NewNFT = NFT{Version: "1.1.3", suite: "trixie"}
)

// nftPackages are nft and all that it links, since the machine's own libraries may be too old.
var nftPackages = []string{
	"nftables", "libnftables1", "libnftnl11", "libmnl0", "libxtables12", "libjansson4", "libgmp10",
	"libedit2", "libtinfo6", "libbsd0", "libmd0", "libc6",
}

// Program is the name under which [Cache.FetchNFTs] puts it in Bin.
func (n NFT) Program() string { return "nft-" + n.Version }

// FetchNFTs provides OldNFT and NewNFT.
func (c Cache) FetchNFTs() error {
	for _, n := range []NFT{OldNFT, NewNFT} {
		if c.has(n.suite, n.Program()) {
			continue
		}
		what := fmt.Sprintf("fetching nft %s from Debian %s (it is unpacked, not installed)", n.Version, n.suite)
		err := step(what, func() error {
			return c.staged(func(dir string) error { return c.fetchNFT(n, dir) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Cache) fetchNFT(n NFT, dir string) error {
	root, err := unpackFromSuite(dir, n.suite, nftPackages...)
	if err != nil {
		return err
	}
	home := c.Path(n.Program())
	if err := os.RemoveAll(home); err != nil {
		return err
	}
	if err := os.Rename(root, home); err != nil {
		return err
	}
	script, err := launcher(home)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, n.Program()), []byte(script), 0o755); err != nil {
		return err
	}
	return c.adopt(dir, n.suite, n.Program())
}

// launcher returns a script that runs the nft under home with the loader and the libraries that came with it.
func launcher(home string) (string, error) {
	var libraries, loaders []string
	for _, parent := range []string{"lib", "usr/lib"} {
		// Only a bad pattern makes Glob fail.
		dirs, _ := filepath.Glob(filepath.Join(home, parent, "*-linux-*"))
		libraries = append(libraries, dirs...)
		files, _ := filepath.Glob(filepath.Join(home, parent, "*-linux-*", "ld-linux*"))
		loaders = append(loaders, files...)
	}
	if len(loaders) == 0 {
		return "", fmt.Errorf("%s has no dynamic loader", home)
	}
	return fmt.Sprintf("#!/bin/sh\nexec '%s' --library-path '%s' '%s' \"$@\"\n",
		loaders[0], strings.Join(libraries, ":"), filepath.Join(home, "usr/sbin/nft")), nil
}
