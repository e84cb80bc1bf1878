package metallb

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// ownerLabel matches the labels by which Helm, Argo CD, Flux and their like find their objects, and delete strays.
var ownerLabel = regexp.MustCompile(`^(app\.kubernetes\.io/(instance|managed-by)$|` +
	`(helm\.sh|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io|applyset\.kubernetes\.io|objectset\.rio\.cattle\.io)/)`)

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: kind}
}

// carriedLabels returns the object's labels, without an owner's unless they are selected by.
func (s *source) carriedLabels(selectedBy map[string]bool) map[string]string {
	carried := maps.Clone(s.labels)
	var dropped []string
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		if ownerLabel.MatchString(key) && !selectedBy[key] {
			delete(carried, key)
			dropped = append(dropped, key)
		}
	}
	if len(dropped) > 0 {
		s.drop("metadata.labels", "those of the tool that installed it are not copied: %s", plainList(dropped))
	}
	return carried
}

// takenNames is the names of one kind.
type takenNames map[string]bool

// take returns a name with a suffix, or if that is taken, with a number after it.
func (taken takenNames) take(name, suffix string) string {
	candidate := withSuffix(name, suffix)
	for number := 2; taken[candidate]; number++ {
		candidate = withSuffix(name, fmt.Sprintf("%s-%d", suffix, number))
	}
	taken[candidate] = true
	return candidate
}

func withSuffix(name, suffix string) string {
	room := validation.DNS1123SubdomainMaxLength - len(suffix)
	return strings.TrimRight(name[:min(len(name), room)], ".-") + suffix
}
