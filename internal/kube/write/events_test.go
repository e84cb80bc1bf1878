package write

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var conflict = model.Problem{
	Object: model.Object{
		Kind: model.ServiceObject,
		Name: model.NamespacedName{Namespace: "shop", Name: "web"},
		UID:  "uid-1",
	},
	Issue: model.Issue{Reason: model.PortConflict, Message: "use another port"},
}

func recorderOn(t *testing.T, node string, apiServer http.HandlerFunc) *Recorder {
	t.Helper()
	server := httptest.NewServer(apiServer)
	t.Cleanup(server.Close)
	c, err := client.New(&rest.Config{Host: server.URL}, "test", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	return NewRecorder(c, node, zap.NewNop())
}

// posted raises a problem on a node, and returns the Event that reaches the API server.
func posted(t *testing.T, node string, problem model.Problem) *corev1.Event {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events := make(chan *corev1.Event, 1)
	recorder := recorderOn(t, node, func(_ http.ResponseWriter, r *http.Request) {
		defer cancel()
		expect.Equal(t, "POST /api/v1/namespaces/shop/events", r.Method+" "+r.URL.Path)
		body, _ := io.ReadAll(r.Body) // a short body fails to decode
		event := &corev1.Event{}
		scheme := runtime.NewScheme()
		if _, _, err := protobuf.NewSerializer(scheme, scheme).Decode(body, nil, event); err != nil {
			t.Error(err)
		}
		events <- event
	})
	recorder.Raise(problem)
	if err := recorder.Run(ctx); err != nil || len(events) == 0 {
		t.Fatalf("Run returned %v after %d Events", err, len(events))
	}
	return <-events
}

func TestAProblemBecomesAWarningOnItsService(t *testing.T) {
	got := posted(t, "a", conflict)
	expect.Equal(t, corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Service",
		Namespace:  "shop",
		Name:       "web",
		UID:        "uid-1",
	}, got.InvolvedObject)
	expect.Equal(t, corev1.EventSource{Component: "fairlead", Host: "a"}, got.Source)
	want := []string{"Warning", "PortConflict", "use another port"}
	expect.Equal(t, want, []string{got.Type, got.Reason, got.Message})
}

func TestEventNamesDependOnTheProblemAndNotOnTheNode(t *testing.T) {
	name := posted(t, "a", conflict).Name
	expect.Equal(t, name, posted(t, "b", conflict).Name)

	recreated := conflict
	otherReason := conflict
	otherMessage := conflict
	recreated.Object.UID = "uid-2"
	otherReason.Reason = model.AddressRefused
	otherMessage.Message = "use another address"
	for _, problem := range []model.Problem{recreated, otherReason, otherMessage} {
		if posted(t, "a", problem).Name == name {
			t.Errorf("%+v would be taken for the Event of %+v", problem, conflict)
		}
	}
}

func TestFinalAnswersAreNotRetried(t *testing.T) {
	for _, c := range []struct {
		reason metav1.StatusReason
		code   int
		fails  bool
	}{
		{metav1.StatusReasonAlreadyExists, http.StatusConflict, false}, // another node was first
		{metav1.StatusReasonForbidden, http.StatusForbidden, true},
		{metav1.StatusReasonNotFound, http.StatusNotFound, true},
		{metav1.StatusReasonInvalid, http.StatusUnprocessableEntity, true},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			var requests atomic.Int32
			recorder := recorderOn(t, "a", func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) > 1 {
					return // success, so that a wrong retry ends soon
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(c.code)
				_ = json.NewEncoder(w).Encode(metav1.Status{
					TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
					Status:   metav1.StatusFailure, Reason: c.reason, Code: int32(c.code),
				})
			})
			if err := recorder.create(t.Context(), recorder.event(conflict)); (err != nil) != c.fails {
				t.Errorf("got %v, want failure: %t", err, c.fails)
			}
			expect.Equal(t, 1, requests.Load())
		})
	}
}

// The loop raises problems, and must not wait for an API server that is away.
func TestRaiseNeverBlocks(t *testing.T) {
	timetest.Test(t, func(*testing.T) { // which fails at once on a deadlock
		recorder := NewRecorder(nil, "a", zap.NewNop())
		for range cap(recorder.queue) + 1 {
			recorder.Raise(conflict)
		}
	})
}
