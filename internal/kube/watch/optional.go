package watch

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// absentPoll is about how often a kind that is missing or forbidden is asked for again.
const absentPoll = 4 * time.Second

// typed adapts a parser to the objects of a customSource.
func typed[O, T any](parse func(*O) *T) func(*unstructured.Unstructured) *T {
	return func(in *unstructured.Unstructured) *T {
		// The schema rules out a field of the wrong type. Such a field would stay empty, and the parser would name it.
		var object O
		text, _ := in.MarshalJSON()
		_ = json.Unmarshal(text, &object)
		return parse(&object)
	}
}

// addOptional watches a kind that the agent can do without: its CRD may come
// later, or never. While it is missing, the view of it stays as it was.
func addOptional[O metav1.Object, T any](w *reflectors, from source, kind O, parse func(O) *T, into Collection[T]) {
	listed, resource := w.expectList(), from.resource
	source := freshListWatch(from.listWatch, func(context.Context, error) {})
	reflector := cache.NewReflectorWithOptions(source, kind, newStore(into, parse, listed), cache.ReflectorOptions{Name: resource})
	w.loops = append(w.loops, func(ctx context.Context) {
		said := false
		wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
			_, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
			if err == nil {
				said = false
				_ = reflector.ListAndWatchWithContext(ctx) // the next round finds out why it ended
			}
			if _, answered := errors.AsType[*apierrors.StatusError](err); !answered || apierrors.IsTooManyRequests(err) {
				return
			}
			if listed(); !said && apierrors.IsNotFound(err) {
				w.log.Info("Going on without a kind that is not installed", zap.String("resource", resource))
			} else if !said {
				w.log.Warn("Going on without a kind that cannot be read", zap.String("resource", resource), zap.Error(err))
			}
			said = true
		}, absentPoll/2, 2, true)
	})
}
