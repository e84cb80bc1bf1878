package drainapi

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// annotationPatch is a merge patch, in which nil removes an annotation.
type annotationPatch struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// SetMark writes a Node's annotations. The zero mark removes them.
func (a API) SetMark(ctx context.Context, node string, mark model.DrainMark) error {
	annotations := map[string]*string{parse.AnnotationDrain: nil, parse.AnnotationDrainRequest: nil}
	if mark.Drained {
		annotations[parse.AnnotationDrain] = new("true")
		annotations[parse.AnnotationDrainRequest] = &mark.Request
	}
	var patch annotationPatch
	patch.Metadata.Annotations = annotations
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	err = a.Client.Core.Patch(types.MergePatchType).Resource("nodes").Name(node).
		Body(body).Timeout(requestTimeout).Do(ctx).Error()
	return explain(err, node, "patch Nodes")
}

// Mark reads a Node's annotations, as its agent does.
func (a API) Mark(ctx context.Context, node string) (model.DrainMark, error) {
	var object corev1.Node
	err := a.Client.Core.Get().Resource("nodes").Name(node).Timeout(requestTimeout).Do(ctx).Into(&object)
	if err != nil {
		return model.DrainMark{}, explain(err, node, "get Nodes")
	}
	parsed := parse.Parser{NodeName: node}.Node(&object)
	return model.DrainMark{Drained: parsed.Drained, Request: parsed.DrainRequest}, nil
}

// explain adds the remedy to an error, and marks one that asking again will not cure.
func explain(err error, node, right string) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return model.RefusedError{Err: fmt.Errorf("there is no Node %s; kubectl get nodes shows the names", node)}
	case apierrors.IsForbidden(err):
		return model.RefusedError{Err: fmt.Errorf("%w; you need the right to %s", err, right)}
	case apierrors.IsUnauthorized(err):
		return model.RefusedError{Err: fmt.Errorf("%w; check the kubeconfig's credentials", err)}
	}
	return fmt.Errorf("%s: %w; check the kubeconfig and the API server", right, err)
}
