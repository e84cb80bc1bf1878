package model

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels are an object's labels as one string, "a=b,c=d". Every node keeps those of every
// Service that has a VIP, and a map would take several times the memory.
type Labels string

// PackLabels relies on the API server, which allows no comma or equals sign in a label.
func PackLabels(all map[string]string) Labels { return Labels(labels.Set(all).String()) }

// Lookup implements [labels.Labels].
func (l Labels) Lookup(key string) (value string, exists bool) {
	for label := range strings.SplitSeq(string(l), ",") {
		name, value, found := strings.Cut(label, "=")
		if found && name == key {
			return value, true
		}
	}
	return "", false
}

// Has implements [labels.Labels].
func (l Labels) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

// Get implements [labels.Labels].
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
