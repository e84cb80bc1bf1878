package tools

import (
	"os"
	"path/filepath"
	"strings"
)

const (
	operatorProgram = "prometheus-operator"
	operatorModule  = "github.com/prometheus-operator/prometheus-operator"
	operatorVersion = "0.94.2"
)

// Prometheus puts prometheus in Bin. Debian 12's will not do, since it is built without Kubernetes' discovery.
func (c Cache) Prometheus() error {
	version := "0.314.0" // the module of Prometheus 3.14
	if hasConda() {
		version = "2.34.0" // conda-forge has no later one
	}
	return c.fromCondaOrModule("prometheus", "prometheus", version,
		"github.com/prometheus/prometheus", "/cmd/prometheus")
}

// PrometheusOperatorCRDs returns the directory in which PrometheusOperator puts them.
func (c Cache) PrometheusOperatorCRDs() string { return c.Path(operatorProgram, operatorVersion) }

// PrometheusOperator puts prometheus-operator in Bin, and its CRDs in PrometheusOperatorCRDs.
func (c Cache) PrometheusOperator() error {
	if c.has(operatorVersion, operatorProgram) && exists(c.PrometheusOperatorCRDs()) {
		return nil
	}
	return step("building Prometheus Operator "+operatorVersion+" from its Go module (a few minutes)", func() error {
		return c.staged(c.buildPrometheusOperator)
	})
}

func (c Cache) buildPrometheusOperator(dir string) error {
	if err := writeGoMod(dir, "require "+operatorModule+" v"+operatorVersion); err != nil {
		return err
	}
	err := run(dir, "env", "CGO_ENABLED=0",
		"go", "build", "-mod=mod", "-ldflags=-s", "-o", operatorProgram, operatorModule+"/cmd/operator")
	if err != nil {
		return err
	}
	source, err := outputIn(dir, "go", "list", "-m", "-f", "{{.Dir}}", operatorModule)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(c.PrometheusOperatorCRDs()); err != nil {
		return err
	}
	crds := filepath.Join(strings.TrimSpace(source), "example/prometheus-operator-crd")
	if err := os.CopyFS(c.PrometheusOperatorCRDs(), os.DirFS(crds)); err != nil {
		return err
	}
	return c.adopt(dir, operatorVersion, operatorProgram)
}
