package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// enumFields are the JSON fields whose values scripts compare with.
var enumFields = []string{"code", "family", "kind", "policy", "protocol", "scheduler", "state", "verdict"}

// AddJSON records the path and the type of every field of a document, and the values of the enums.
// A field has all the types that it has shown under that name, so a null in place of an empty list is a change.
func (f Facts) AddJSON(name, text string) error {
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return fmt.Errorf("%s is not JSON: %w\n%s", name, err, text)
	}
	f.addValue(name+" $", document)
	return nil
}

func (f Facts) addValue(path string, value any) {
	types := []string{jsonType(value)}
	if earlier, ok := f[path]; ok {
		types = append(types, strings.Split(earlier, ", ")...)
	}
	f.Set(path, joined(types))

	switch value := value.(type) {
	case object:
		for name, field := range value {
			f.addValue(path+"."+name, field)
			if slices.Contains(enumFields, name) {
				f.Add("%s.%s can be %q", path, name, field)
			}
		}
	case []any:
		for _, item := range value {
			f.addValue(path+"[]", item)
		}
	}
}

func jsonType(value any) string {
	switch value.(type) {
	case object:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}
