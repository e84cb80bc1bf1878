// Package drainapi is how "fairlead drain" and an agent talk through the API server, which may not reach the node.
//
// The command annotates the Node, with a random token for its request. The agent answers in Events on the Node
// that carry the token. So an answer is known to be later than its request, with no clocks compared.
package drainapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	component      = "fairlead"
	reasonDraining = "Draining"
	reasonDrained  = "Drained"
	requestTimeout = 15 * time.Second
)

// API is both ends of the exchange.
type API struct{ Client *client.Client }

// Publish records a report as an Event on the Node.
func (a API) Publish(ctx context.Context, node model.Object, report model.DrainReport) error {
	const maxPrefixLength = 200 // leaves room for the time
	name := node.Name.Name
	prefix := strings.TrimRight(name[:min(len(name), maxPrefixLength)], ".-")
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Name:        fmt.Sprintf("%s.%016x", prefix, now.UnixNano()),
			Annotations: map[string]string{parse.AnnotationDrainRequest: report.Request},
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       string(model.NodeObject),
			Name:       name,
			UID:        types.UID(node.UID),
		},
		Type:           corev1.EventTypeNormal,
		Reason:         reasonDraining,
		Message:        report.Message,
		Source:         corev1.EventSource{Component: component, Host: name},
		Count:          1,
		FirstTimestamp: now,
		LastTimestamp:  now,
	}
	if report.Drained {
		event.Reason = reasonDrained
	}
	return a.Client.Core.Post().Namespace(metav1.NamespaceDefault).Resource("events").
		Body(event).Timeout(requestTimeout).Do(ctx).Error()
}

// Reports returns those of a node's agent that the API server still has, the oldest first.
func (a API) Reports(ctx context.Context, node string) ([]model.DrainReport, error) {
	selector := fields.Set{
		"involvedObject.kind": string(model.NodeObject),
		"involvedObject.name": node,
		"source":              component,
		"type":                corev1.EventTypeNormal,
	}
	var events corev1.EventList
	err := a.Client.Core.Get().Namespace(metav1.NamespaceDefault).Resource("events").
		Param("fieldSelector", selector.String()).Timeout(requestTimeout).Do(ctx).Into(&events)
	if err != nil {
		return nil, explain(err, node, "list Events in the namespace default")
	}
	// The API server's time has whole seconds. The names order those within one.
	slices.SortFunc(events.Items, func(a, b corev1.Event) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var reports []model.DrainReport
	for _, event := range events.Items {
		if event.Reason == reasonDraining || event.Reason == reasonDrained {
			reports = append(reports, model.DrainReport{
				Request: event.Annotations[parse.AnnotationDrainRequest],
				Drained: event.Reason == reasonDrained,
				Message: event.Message,
			})
		}
	}
	return reports, nil
}
