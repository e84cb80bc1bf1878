package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelSelector is [metav1.LabelSelector], but its schema refuses an unknown operator.
//
// +structType=atomic
type LabelSelector struct {
	// Labels that an object must have, each with this value.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`

	// Conditions on its labels, all of which must hold.
	MatchExpressions []LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// LabelSelectorRequirement is a condition on one label.
type LabelSelectorRequirement struct {
	// The label's key.
	Key string `json:"key"`

	// In and NotIn compare the label with values. Exists and DoesNotExist take none.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// The label's values, for In and NotIn.
	Values []string `json:"values,omitempty"`
}

// Standard returns the selector as Kubernetes' own type.
func (s *LabelSelector) Standard() *metav1.LabelSelector {
	standard := &metav1.LabelSelector{MatchLabels: s.MatchLabels}
	for _, requirement := range s.MatchExpressions {
		standard.MatchExpressions = append(standard.MatchExpressions, metav1.LabelSelectorRequirement(requirement))
	}
	return standard
}
