package write

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/validation"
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

const conflictCleared = " no longer finds PortConflict, which was: use another port"

func worded(message string) model.Problem {
	problem := conflict
	problem.Message = message
	return problem
}

// eventServer lets Events be created, and nothing else.
type eventServer struct {
	t   *testing.T
	url string
	now time.Time

	mu       sync.Mutex
	events   map[string]*corev1.Event
	requests int
	refuse   func(dryRun bool) *apierrors.StatusError
}

func newEventServer(t *testing.T) *eventServer {
	s := &eventServer{
		t:      t,
		now:    time.Date(2026, time.January, 1, 9, 30, 0, 0, time.UTC),
		events: map[string]*corev1.Event{},
		refuse: func(bool) *apierrors.StatusError { return nil },
	}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *eventServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	expect.Equal(s.t, "POST /api/v1/namespaces/shop/events", r.Method+" "+r.URL.Path)
	body, _ := io.ReadAll(r.Body) // a short body fails to decode
	event := &corev1.Event{}
	scheme := runtime.NewScheme()
	if _, _, err := protobuf.NewSerializer(scheme, scheme).Decode(body, nil, event); err != nil {
		s.t.Error(err)
	}
	expect.Alike(s.t, nil, validation.IsDNS1123Subdomain(event.Name))

	dryRun := r.URL.Query().Get("dryRun") == metav1.DryRunAll
	refusal := s.refuse(dryRun)
	if refusal == nil && s.events[event.Name] != nil {
		refusal = apierrors.NewAlreadyExists(corev1.Resource("events"), event.Name)
	}
	if refusal != nil {
		status := refusal.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	} else if !dryRun {
		s.events[event.Name] = event
	}
}

// listed returns the Events in the order of "kubectl get events".
func (s *eventServer) listed() []*corev1.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	var events []*corev1.Event
	for _, name := range slices.Sorted(maps.Keys(s.events)) {
		events = append(events, s.events[name])
	}
	return events
}

func (s *eventServer) messages() []string {
	var messages []string
	for _, event := range s.listed() {
		messages = append(messages, event.Message)
	}
	return messages
}

// process writes each notice at once, at the server's time.
type process struct {
	*Recorder
	server *eventServer
}

func (s *eventServer) start(node string) process {
	c, err := client.New(&rest.Config{Host: s.url}, "test", zap.NewNop())
	if err != nil {
		s.t.Fatal(err)
	}
	return process{NewRecorder(c, node, zap.NewNop()), s}
}

func (p process) raise(problem model.Problem) {
	p.Raise(problem)
	p.flush()
}

func (p process) clear(problems ...model.Problem) {
	p.Clear(problems)
	p.flush()
}

func (p process) flush() {
	for len(p.queue) > 0 {
		n := <-p.queue
		n.at = p.server.now
		if err := p.record(p.server.t.Context(), n); err != nil {
			p.server.t.Error(err)
		}
	}
}

func TestAProblemBecomesAWarningOnItsServiceAndItsEndANormalEvent(t *testing.T) {
	server := newEventServer(t)
	a := server.start("a")
	a.raise(conflict)
	a.clear(conflict)
	var got []string
	for _, event := range server.listed() {
		expect.Equal(t, corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "Service",
			Namespace:  "shop",
			Name:       "web",
			UID:        "uid-1",
		}, event.InvolvedObject)
		expect.Equal(t, corev1.EventSource{Component: "fairlead", Host: "a"}, event.Source)
		got = append(got, event.Type+" "+event.Reason)
	}
	expect.Equal(t, []string{"Warning PortConflict", "Normal ProblemCleared"}, got)
}

func TestNodesTellEachOccurrenceOnceAndInOrder(t *testing.T) {
	server := newEventServer(t)
	a := server.start("a")
	var want []string
	for range 11 {
		restarted := server.start("b")
		restarted.raise(conflict)
		a.raise(conflict)
		a.raise(conflict) // a reminder
		a.clear(conflict)
		restarted.clear(conflict)
		want = append(want, conflict.Message, "node a"+conflictCleared)
	}
	expect.Equal(t, want, server.messages())
}

func TestOtherProblemsAreOtherEvents(t *testing.T) {
	recreated, otherReason, longName := conflict, conflict, conflict
	recreated.Object.UID = "uid-2"
	otherReason.Reason = model.AddressRefused
	longName.Object.Name.Name = strings.Repeat("a", 199) + "." + strings.Repeat("b", 53)
	all := []model.Problem{conflict, recreated, otherReason, longName, worded("use another address")}
	server := newEventServer(t)
	for _, problem := range all {
		server.start("a").raise(problem)
	}
	expect.Equal(t, len(all), len(server.listed()))
}

func TestEndCoversTheWordingsThatARestartedAgentNeverSaw(t *testing.T) {
	server := newEventServer(t)
	server.start("a").raise(worded("first"))
	a := server.start("a")
	a.raise(conflict)
	a.clear(conflict)
	a.raise(worded("first"))
	expect.Equal(t, []string{"node a" + conflictCleared, "first"}, server.messages()[2:])
}

func TestNodeThatStillFindsTheProblemSaysSoAgain(t *testing.T) {
	server := newEventServer(t)
	a, b := server.start("a"), server.start("b")
	a.raise(conflict)
	b.raise(conflict)
	a.clear(conflict)
	b.raise(conflict)
	b.clear(conflict)
	want := []string{conflict.Message, "node a" + conflictCleared, conflict.Message, "node b" + conflictCleared}
	expect.Equal(t, want, server.messages())
}

func TestEachNodeAndTheAllocatorEndTheirOwnProblems(t *testing.T) {
	server := newEventServer(t)
	own := map[string][]model.Problem{
		"a":   {worded("node a, router r: down"), worded("node a: earlier"), conflict},
		"a.b": {worded("not served by node a.b; mend it"), conflict},
		"":    {conflict},
	}
	for _, node := range slices.Sorted(maps.Keys(own)) {
		server.start(node).clear(own[node]...)
	}
	expect.Equal(t, []string{
		"node a no longer finds PortConflict, which was: node a, router r: down",
		"node a" + conflictCleared,
		"node a.b no longer finds PortConflict, which was: not served by node a.b; mend it",
		"the allocator" + conflictCleared,
	}, slices.Sorted(slices.Values(server.messages())))
}

func TestNodesAgreeAcrossTheHour(t *testing.T) {
	server := newEventServer(t)
	a := server.start("a")
	a.raise(conflict)
	a.clear(conflict)
	a.raise(conflict)

	server.now = server.now.Add(time.Hour)
	clear(server.events) // they have expired
	b := server.start("b")
	b.raise(conflict)
	a.clear(conflict)
	b.clear(conflict)
	a.raise(conflict)
	b.raise(conflict)
	expect.Equal(t, []string{conflict.Message, "node a" + conflictCleared, conflict.Message}, server.messages())
}

func TestRefusalsAreNotRetried(t *testing.T) {
	events := corev1.Resource("events")
	for _, refusal := range []*apierrors.StatusError{
		apierrors.NewForbidden(events, "", io.EOF),
		apierrors.NewNotFound(events, ""),
		apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Event").GroupKind(), "", nil),
		apierrors.NewBadRequest("a webhook does not support dry runs"),
	} {
		t.Run(string(refusal.ErrStatus.Reason), func(t *testing.T) {
			server := newEventServer(t)
			server.refuse = func(bool) *apierrors.StatusError { return refusal }
			err := server.start("a").record(t.Context(), notice{Problem: conflict})
			expect.Equal(t, refusal.ErrStatus.Reason, apierrors.ReasonForError(err))
			expect.Equal(t, 2, server.requests)
		})
	}
}

func TestWarningIsWrittenWhereDryRunsAreRefused(t *testing.T) {
	server := newEventServer(t)
	server.refuse = func(dryRun bool) *apierrors.StatusError {
		if dryRun {
			return apierrors.NewBadRequest("a webhook does not support dry runs")
		}
		return nil
	}
	server.start("a").raise(conflict)
	expect.Equal(t, []string{conflict.Message}, server.messages())
}

// The loop raises problems, and must not wait for an API server that is away.
func TestRaiseAndClearNeverBlock(t *testing.T) {
	timetest.Test(t, func(*testing.T) { // which fails at once on a deadlock
		recorder := NewRecorder(nil, "a", zap.NewNop())
		for range cap(recorder.queue) + 1 {
			recorder.Raise(conflict)
			recorder.Clear([]model.Problem{conflict})
		}
	})
}
