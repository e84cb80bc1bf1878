package model

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultNamespace = "default"

// NamespacedName identifies an API object. The namespace is empty for a kind that has none.
type NamespacedName struct{ Namespace, Name string }

// APIService is the Service through which pods reach the API server.
var APIService = NamespacedName{Namespace: defaultNamespace, Name: "kubernetes"}

// ParseNamespacedName reads a Service's NAMESPACE/NAME, whatever its case. A name alone is in the namespace default.
func ParseNamespacedName(text string) (NamespacedName, error) {
	normal := strings.ToLower(strings.TrimSpace(text))
	parsed := NamespacedName{Namespace: defaultNamespace, Name: normal}
	if namespace, name, qualified := strings.Cut(normal, "/"); qualified {
		parsed = NamespacedName{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(parsed.Namespace)) > 0 || len(validation.IsDNS1123Label(parsed.Name)) > 0 {
		return NamespacedName{}, fmt.Errorf("%s cannot name a Service; give NAMESPACE/NAME", Quote(text))
	}
	return parsed, nil
}

func (n NamespacedName) String() string { return n.Namespace + "/" + n.Name }

// Compare orders names by namespace, then by name.
func (n NamespacedName) Compare(other NamespacedName) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Name, other.Name))
}

// Seniority decides between objects that want the same thing.
type Seniority struct {
	Created time.Time
	Name    NamespacedName
}

// Compare puts the older object first. Names break ties, so that all nodes agree.
func (s Seniority) Compare(other Seniority) int {
	return cmp.Or(s.Created.Compare(other.Created), s.Name.Compare(other.Name))
}
