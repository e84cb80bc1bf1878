package main

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"

	"sigs.k8s.io/yaml"
)

// object is a part of a CRD. It has no type, so that all that is read is written back.
type object = map[string]any

// crd is a CustomResourceDefinition of one version.
type crd struct {
	file     string
	document object
	kind     string
	schema   object
}

func readCRD(file string) (*crd, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	c := &crd{file: file}
	keepIntegers := func(d *json.Decoder) *json.Decoder {
		d.UseNumber()
		return d
	}
	if err := yaml.Unmarshal(text, &c.document, keepIntegers); err != nil {
		return nil, err
	}
	spec := get[object](c.document, "spec")
	versions := list[object](spec, "versions")
	if len(versions) != 1 {
		return nil, errors.New("it must have exactly one version")
	}
	c.kind = get[string](get[object](spec, "names"), "kind")
	c.schema = get[object](get[object](versions[0], "schema"), "openAPIV3Schema")
	return c, nil
}

func (c *crd) write() error {
	text, err := yaml.Marshal(c.document)
	if err != nil {
		return err
	}
	return os.WriteFile(c.file, append([]byte("---\n"), text...), 0o644)
}

// walk visits a schema and all below it. The items of a list are at path[], and the values of a map at path.*.
func walk(path string, schema object, visit func(path string, schema object)) {
	if schema == nil {
		return
	}
	visit(path, schema)
	properties := get[object](schema, "properties")
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		walk(path+"."+name, get[object](properties, name), visit)
	}
	walk(path+"[]", get[object](schema, "items"), visit)
	walk(path+".*", get[object](schema, "additionalProperties"), visit)
}

// get returns the zero value for a key that is absent.
func get[T any](from object, key string) T {
	value, _ := from[key].(T)
	return value
}

func list[T any](from object, key string) []T {
	var items []T
	for _, item := range get[[]any](from, key) {
		typed, _ := item.(T)
		items = append(items, typed)
	}
	return items
}
