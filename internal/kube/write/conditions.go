package write

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// WriteConditions replaces those of an Advertisement.
func (s StatusWriter) WriteConditions(ctx context.Context, of model.Object, conditions []model.Condition) error {
	var patch struct {
		Status api.AdvertisementStatus `json:"status"`
	}
	for _, c := range conditions {
		status := metav1.ConditionFalse
		if c.Status {
			status = metav1.ConditionTrue
		}
		patch.Status.Conditions = append(patch.Status.Conditions, metav1.Condition{
			Type:               string(c.Type),
			Status:             status,
			Reason:             c.Reason,
			Message:            c.Message,
			ObservedGeneration: c.Generation,
			LastTransitionTime: metav1.NewTime(c.Since),
		})
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	advertisements := s.client.Custom.Resource(api.GroupVersion.WithResource(api.Advertisements))
	_, err = advertisements.Patch(ctx, of.Name.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	return classify(err)
}
