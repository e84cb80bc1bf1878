package compat

import (
	"fmt"
	"strconv"
)

func (b Build) crds() (Facts, error) {
	facts := Facts{}
	err := b.eachManifest(func(_ string, manifest object) {
		if manifest["kind"] == "CustomResourceDefinition" {
			addCRD(facts, manifest)
		}
	})
	return facts, err
}

func addCRD(facts Facts, crd object) {
	name := fmt.Sprint(child(crd, "metadata")["name"])
	spec := child(crd, "spec")
	facts.Set(name+" group", spec["group"])
	facts.Set(name+" scope", spec["scope"])
	names := child(spec, "names")
	for _, key := range []string{"kind", "plural", "singular"} {
		facts.Set(name+" "+key, names[key])
	}
	for _, key := range []string{"categories", "shortNames"} {
		for _, alias := range list[string](names, key) {
			facts.Add("%s %s has %s", name, key, alias)
		}
	}
	for _, version := range list[object](spec, "versions") {
		addVersion(facts, fmt.Sprint(name, " ", version["name"]), version)
	}
}

func addVersion(facts Facts, name string, version object) {
	facts.Set(name+" served", version["served"])
	facts.Set(name+" storage", version["storage"])
	for subresource := range child(version, "subresources") {
		facts.Add("%s subresource %s", name, subresource)
	}
	for _, column := range list[object](version, "additionalPrinterColumns") {
		priority, _ := column["priority"].(float64)
		facts.Set(fmt.Sprint(name, " column ", column["name"]),
			fmt.Sprintf("%s at %s, priority %.0f", column["type"], column["jsonPath"], priority))
	}
	addSchema(facts, name+" $", child(child(version, "schema"), "openAPIV3Schema"))
}

// addSchema puts all that limits a field into one value, so that a new limit is a change.
// Only properties, the values of an enum, and the limits that loosening.go knows can be added.
func addSchema(facts Facts, field string, schema object) {
	var limits []string
	for keyword, value := range schema {
		switch keyword {
		case "description":
		case "properties":
			for name, property := range child(schema, keyword) {
				nested, _ := property.(object)
				addSchema(facts, field+"."+name, nested)
			}
		case "items":
			addSchema(facts, field+"[]", child(schema, keyword))
		case "additionalProperties":
			addSchema(facts, field+".*", child(schema, keyword))
		case "enum":
			limits = append(limits, keyword)
			for _, allowed := range list[any](schema, keyword) {
				facts.Add("%s allows %v", field, allowed)
			}
		case "required":
			for _, name := range list[string](schema, keyword) {
				limits = append(limits, "requires "+name)
			}
		case "x-kubernetes-validations":
			for _, validation := range list[object](schema, keyword) {
				if !sparesStoredValues(validation) {
					limits = append(limits, fmt.Sprintf("rule %q", validation["rule"]))
				}
			}
		default:
			limits = append(limits, keyword+" "+plain(value))
		}
	}
	facts.Set(field, joined(limits))
}

// plain writes a large number without an exponent.
func plain(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
