package external

import (
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// DryRun is what a [Forwarder] would find and change in the kernel, which is nothing.
type DryRun struct{}

// Survey finds no virtual server in the way.
func (DryRun) Survey(model.ForwardingNode, []model.FrontendChange) ([]model.FrontendKey, error) {
	return nil, nil
}

// Compare finds no change.
func (DryRun) Compare(map[model.FrontendKey]*model.Frontend) (status.KernelPreview, error) {
	return status.KernelPreview{}, nil
}
