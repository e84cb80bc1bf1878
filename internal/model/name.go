package model

import "cmp"

// NamespacedName identifies a namespaced API object.
type NamespacedName struct{ Namespace, Name string }

// APIService is the Service through which pods reach the API server.
var APIService = NamespacedName{Namespace: "default", Name: "kubernetes"}

func (n NamespacedName) String() string { return n.Namespace + "/" + n.Name }

// Compare orders names by namespace, then by name.
func (n NamespacedName) Compare(other NamespacedName) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Name, other.Name))
}
