// Schema writes the chart's values.schema.json, and the table of values and flags in docs/reference/chart.md.
// It takes types and descriptions from the program's own flags and from the CRDs, so the chart cannot drift from them.
//
// Usage: schema ROOT, where ROOT holds manifests and docs.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

//go:embed chart.yaml
var chartSchema []byte

func main() {
	err := errors.New("give the directory that holds manifests and docs")
	if len(os.Args) == 2 {
		err = generate(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "schema:", err)
		os.Exit(1)
	}
}

func generate(root string) error {
	chart := filepath.Join(root, "manifests", "chart")
	commands, err := readCommands(filepath.Join(chart, "flags.yaml"))
	if err != nil {
		return err
	}
	values, err := valuesSchema(chart, commands)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(values, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(chart, "values.schema.json"), append(text, '\n'), 0o644); err != nil {
		return err
	}
	return writeTables(filepath.Join(root, "docs", "reference", "chart.md"), commands)
}

func valuesSchema(chart string, commands []command) (*schema, error) {
	values := &schema{}
	if err := yaml.UnmarshalStrict(chartSchema, values); err != nil {
		return nil, fmt.Errorf("chart.yaml: %w", err)
	}
	for _, command := range commands {
		if err := command.addTo(values); err != nil {
			return nil, err
		}
	}
	specs := map[string]string{
		"bgp.peers":      "bgppeers.yaml",
		"pools":          "addresspools.yaml",
		"advertisements": "advertisements.yaml",
	}
	for path, crd := range specs {
		spec, err := readSpec(filepath.Join(chart, "crds", crd))
		if err != nil {
			return nil, err
		}
		values.at(path).AdditionalProperties = &additional{schema: spec.orNull()}
	}
	values.refuseUnknownKeys()
	return values, nil
}

// readSpec returns the schema of a custom resource's spec. Defaults, patterns and CEL rules are left to the API server,
// which lets a stored object keep a value that breaks a later rule.
func readSpec(file string) (*schema, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(crd.Spec.Versions) != 1 {
		return nil, fmt.Errorf("%s has %d versions; choose one for the chart", file, len(crd.Spec.Versions))
	}
	spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.at("spec")
	spec.removePatterns()
	return spec, nil
}
