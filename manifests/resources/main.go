// Resources finishes the CRDs that controller-gen has written: it adds the rules of rules.yaml to them, and writes
// their fields into the tables of a page.
//
// Usage: resources PAGE CRD...
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	err := errors.New("give the page, and then the CRDs' files")
	if len(os.Args) > 2 {
		err = generate(os.Args[1], os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "resources:", err)
		os.Exit(1)
	}
}

func generate(page string, files []string) error {
	var crds []*crd
	for _, file := range files {
		c, err := readCRD(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		crds = append(crds, c)
	}
	if err := addRules(crds); err != nil {
		return fmt.Errorf("rules.yaml: %w", err)
	}
	for _, c := range crds {
		if err := c.write(); err != nil {
			return err
		}
	}
	return writeTables(page, crds)
}
