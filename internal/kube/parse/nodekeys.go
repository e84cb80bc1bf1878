package parse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	nodeAnnotations = []string{annotationASN, annotationSource, AnnotationDrain, AnnotationDrainRequest}
	// nodeLabels are those that the migration guides put on Nodes, for DaemonSets to select. No agent acts on them.
	nodeLabels = []string{"fairlead.io/proxy", "fairlead.io/speaker"}
)

// unknownNodeKeys catches a misspelt or misplaced key, which would otherwise do nothing in silence.
// The issues have reasons of their own, since they keep nothing from working.
func unknownNodeKeys(annotations, labels map[string]string) []model.Issue {
	var ofAnnotations, ofLabels issues
	for _, key := range unknownKeys(annotations, nodeAnnotations, annotationPrefix) {
		ofAnnotations.add("annotation "+model.Quote(key), "Fairlead does not know it, and ignores it; %s",
			remedyForAnnotation(key))
	}
	for _, key := range unknownKeys(labels, nodeLabels, annotationPrefix) {
		ofLabels.add("label "+model.Quote(key), "Fairlead gives it no meaning; %s", remedyForLabel(key))
	}
	return slices.Concat(ofAnnotations.list(model.AnnotationIgnored, ""), ofLabels.list(model.UnknownLabel, ""))
}

func remedyForAnnotation(key string) string {
	meant := nearestKey(key)
	switch {
	case slices.Contains(nodeAnnotations, meant):
		return fmt.Sprintf("if you mean %s, write that, and otherwise remove it", meant)
	case slices.Contains(nodeLabels, meant):
		return fmt.Sprintf("remove it, and if you mean the label %s, set that with kubectl label", meant)
	case meant != "":
		return fmt.Sprintf("remove it, as %s is an annotation for Services", meant)
	}
	return "remove it, or use one of " + strings.Join([]string{annotationASN, annotationSource, AnnotationDrain}, ", ")
}

func remedyForLabel(key string) string {
	const ownPrefix = "if it is for your own selectors, give it a prefix other than " + annotationPrefix
	meant := nearestKey(key)
	switch {
	case slices.Contains(nodeLabels, meant):
		return fmt.Sprintf("if you mean %s, write that, and %s", meant, ownPrefix)
	case slices.Contains(nodeAnnotations, meant):
		return fmt.Sprintf("remove it, and if you mean the annotation %s, set that with kubectl annotate", meant)
	}
	return "remove it or, " + ownPrefix
}

// nearestKey returns the key of ours that differs from this one only by letter case or a slip, or else "".
func nearestKey(key string) string {
	const maxSlips = 2 // as for two letters that have changed places
	typed := strings.ToLower(key)
	nearest := ""
	fewest := maxSlips + 1
	for _, known := range slices.Concat(nodeAnnotations, nodeLabels, serviceAnnotations) {
		slips := levenshtein.ComputeDistance(typed, known)
		// Two slips would make "med" of "mtu".
		mostlyKept := 2*slips < len(known)-len(annotationPrefix)
		if mostlyKept && slips < fewest {
			nearest = known
			fewest = slips
		}
	}
	return nearest
}
