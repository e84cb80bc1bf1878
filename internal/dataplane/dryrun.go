package dataplane

import (
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// DryRun finds what a [Worker] would do if it started now. It only reads.
type DryRun struct {
	worker *Worker
	// ours are the virtual servers that a worker would keep or remove.
	ours []model.FrontendKey
}

// NewDryRun returns a DryRun.
func NewDryRun(kernel Kernel, previous model.PreviousProxy) *DryRun {
	return &DryRun{worker: NewWorker(kernel, Options{PreviousProxy: previous})}
}

// Survey returns the virtual servers that a start with this plan would take for other programs'.
func (d *DryRun) Survey(node model.ForwardingNode, changes []model.FrontendChange) ([]model.FrontendKey, error) {
	w := d.worker
	w.setNode(node)
	for _, change := range changes {
		w.setWanted(change)
	}
	left, err := w.readLeftovers()
	if err != nil {
		return nil, err
	}
	found, err := w.survey(left)
	if err != nil {
		return nil, err
	}
	for key := range w.frontends {
		if !w.foreign[key] {
			d.ours = append(d.ours, key)
		}
	}
	for _, server := range found.inherited {
		d.ours = append(d.ours, server.Key)
	}
	return slices.SortedFunc(maps.Keys(w.foreign), model.FrontendKey.Compare), nil
}

// Compare returns how IPVS would change, after a Survey.
func (d *DryRun) Compare(wanted map[model.FrontendKey]*model.Frontend) (status.KernelPreview, error) {
	keys := slices.AppendSeq(slices.Clone(d.ours), maps.Keys(wanted))
	slices.SortFunc(keys, model.FrontendKey.Compare)
	var preview status.KernelPreview
	for _, key := range slices.Compact(keys) {
		found, err := inspectServer(d.worker.kernel.Servers, key, wanted[key])
		switch {
		case err != nil:
			return status.KernelPreview{}, err
		case len(found.Mismatches) > 0:
			preview.Changes = append(preview.Changes, status.ServerChange{Key: key, Mismatches: found.Mismatches})
		case wanted[key] != nil:
			preview.Unchanged++
		}
	}
	return preview, nil
}
