package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelSelector is [metav1.LabelSelector], but its schema refuses an unknown operator.
//
// +structType=atomic
type LabelSelector struct {
	MatchLabels      map[string]string          `json:"matchLabels,omitempty"`
	MatchExpressions []LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// LabelSelectorRequirement is a condition on one label.
type LabelSelectorRequirement struct {
	Key string `json:"key"`
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`
	Values   []string                     `json:"values,omitempty"`
}

// Standard returns the selector as Kubernetes' own type.
func (s *LabelSelector) Standard() *metav1.LabelSelector {
	standard := &metav1.LabelSelector{MatchLabels: s.MatchLabels}
	for _, requirement := range s.MatchExpressions {
		standard.MatchExpressions = append(standard.MatchExpressions, metav1.LabelSelectorRequirement(requirement))
	}
	return standard
}
