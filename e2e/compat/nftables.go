package compat

import (
	"encoding/json"
	"fmt"
)

// AddNftables records the tables, chains, sets and maps in the output of "nft --json list".
// It leaves out the rules, which every agent replaces at its start.
func (f Facts) AddNftables(text string) error {
	var listing object
	if err := json.Unmarshal([]byte(text), &listing); err != nil {
		return fmt.Errorf("nft printed no JSON: %w\n%s", err, text)
	}
	for _, entry := range list[object](listing, "nftables") {
		if table := child(entry, "table"); table != nil {
			f.Add("nft table %s %s", table["family"], table["name"])
		}
		f.addNftObject(entry, "chain", "type", "hook", "prio", "policy")
		f.addNftObject(entry, "set", "type", "flags")
		f.addNftObject(entry, "map", "type", "flags", "map")
	}
	return nil
}

func (f Facts) addNftObject(entry object, kind string, keys ...string) {
	found := child(entry, kind)
	if found == nil {
		return
	}
	var properties []string
	for _, key := range keys {
		value, present := found[key]
		// Some versions of nft write a list of one as that one item.
		if items, ok := value.([]any); ok && len(items) == 1 {
			value = items[0]
		}
		if present {
			properties = append(properties, key+" "+plain(value))
		}
	}
	f.Set(fmt.Sprintf("nft %s %s %s %s", kind, found["family"], found["table"], found["name"]), joined(properties))
}
