package tools

import "path/filepath"

// Helm puts in Bin the Helm with which make checks and packages the chart.
func (c Cache) Helm() error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	helm := filepath.Join(c.Bin(), "helm")
	install := func() error { return run(root, "make", "copy-helm", "DESTINATION="+helm) }
	if exists(helm) {
		// Its version may have changed.
		return install()
	}
	return step("fetching Helm", install)
}
