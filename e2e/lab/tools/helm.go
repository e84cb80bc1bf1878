package tools

import "path/filepath"

// Helm puts in Bin the Helm with which make checks and packages the chart.
func (c Cache) Helm() error {
	root, err := Checkout()
	if err != nil {
		return err
	}
	return run(root, "make", "copy-helm", "DESTINATION="+filepath.Join(c.Bin(), "helm"))
}
