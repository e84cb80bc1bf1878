package write

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// conditionsPatch names the object's UID, so that it cannot land on another of the same name.
type conditionsPatch struct {
	Metadata struct {
		UID string `json:"uid"`
	} `json:"metadata"`
	Status struct {
		Conditions  []condition `json:"conditions"`
		Established *int        `json:"established,omitempty"`
		Wanted      *int        `json:"wanted,omitempty"`
		Sessions    string      `json:"sessions,omitempty"`
	} `json:"status"`
}

// WriteStatus replaces the conditions that sum up the cluster. Of a Service's, it leaves all others alone.
func (s StatusWriter) WriteStatus(ctx context.Context, of model.Object, status model.ObjectStatus) error {
	body, err := json.Marshal(statusPatch(of, status))
	if err != nil {
		return err
	}
	if of.Kind == model.ServiceObject {
		return s.patchService(ctx, of.Name, body)
	}
	resources := map[model.ObjectKind]string{
		model.PeerObject:          api.BGPPeers,
		model.PoolObject:          api.AddressPools,
		model.AdvertisementObject: api.Advertisements,
	}
	return s.patchCustom(ctx, resources[of.Kind], of.Name.Name, body)
}

func statusPatch(of model.Object, status model.ObjectStatus) conditionsPatch {
	var patch conditionsPatch
	patch.Metadata.UID = of.UID
	for _, c := range status.Conditions {
		patch.Status.Conditions = append(patch.Status.Conditions, condition{
			Type:       string(c.Type),
			Status:     string(c.Status),
			Reason:     c.Reason,
			Message:    c.Message,
			Generation: c.Generation,
			Time:       new(metav1.NewTime(c.Since)),
		})
	}
	switch of.Kind {
	case model.PeerObject:
		patch.Status.Established = &status.Sessions.Established
		patch.Status.Wanted = &status.Sessions.Wanted
		patch.Status.Sessions = fmt.Sprintf("%d/%d", status.Sessions.Established, status.Sessions.Wanted)
	case model.ServiceObject:
		for _, kind := range model.ServiceConditions {
			if model.FindCondition(status.Conditions, kind).Type == "" {
				patch.Status.Conditions = append(patch.Status.Conditions, conditionIf(false, string(kind), "", ""))
			}
		}
	default:
	}
	return patch
}
