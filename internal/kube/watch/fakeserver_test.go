package watch

import (
	"context"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestMain(m *testing.M) {
	// One of these paces itself from the real clock's start, and would sleep for decades on the fake one.
	utilruntime.ErrorHandlers = nil
	os.Exit(m.Run())
}

// behaviour is how a fakeServer answers. The zero value is a healthy server.
type behaviour struct {
	listError  error
	watchError error
	// errorEvent is all that a watch carries, after the server has accepted it.
	errorEvent *apierrors.StatusError
	// closeAfter ends each watch, with no error.
	closeAfter time.Duration
	// stallLists accepts a streamed list, and never completes it.
	stallLists bool
}

// fakeServer serves one Node to a real reflector, on the fake clock.
type fakeServer struct {
	*reflectors
	view *View
	logs *observer.ObservedLogs

	mu        sync.Mutex
	behaviour behaviour
	requests  int
	stream    *apiwatch.RaceFreeFakeWatcher // the latest
}

type addFunc func(*reflectors, source, *corev1.Node, func(*corev1.Node) *model.Node, nodeSink)

func startFakeServer(t *testing.T, add addFunc, initial behaviour) *fakeServer {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	log := zap.New(core)
	unused, err := client.New(&rest.Config{Host: "http://api.invalid"}, "test", log) // it only logs
	if err != nil {
		t.Fatal(err)
	}
	s := &fakeServer{reflectors: newReflectors(unused, log), view: NewView(), logs: logs, behaviour: initial}
	listWatch := &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
	add(s.reflectors, source{resource: "nodes", listWatch: listWatch},
		&corev1.Node{}, parse.Parser{}.Node, s.view.Nodes())
	s.start(t.Context())
	t.Cleanup(func() { pass(time.Hour) }) // a reflector sleeps out its back-off
	synctest.Wait()
	return s
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// change ends the open watch with an event, if one is given, and answers in another way from now on.
func (s *fakeServer) change(next behaviour, last *apierrors.StatusError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = next
	if s.stream == nil {
		return
	}
	if last != nil {
		s.stream.Error(&last.ErrStatus)
	}
	s.stream.Stop()
}

func (s *fakeServer) send(node *corev1.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream.Modify(node)
}

func (s *fakeServer) isSynced() bool {
	select {
	case <-s.synced:
		return true
	default:
		return false
	}
}

func (s *fakeServer) takeRequestCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.requests
	s.requests = 0
	return count
}

func apiNode() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}
}

func (s *fakeServer) list(context.Context, metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.behaviour.listError != nil {
		return nil, s.behaviour.listError
	}
	return &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []corev1.Node{*apiNode()}}, nil
}

func (s *fakeServer) watch(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.behaviour.watchError != nil {
		return nil, s.behaviour.watchError
	}
	s.stream = apiwatch.NewRaceFreeFake()
	switch {
	case s.behaviour.errorEvent != nil:
		s.stream.Error(&s.behaviour.errorEvent.ErrStatus)
	case s.behaviour.closeAfter > 0:
		time.AfterFunc(s.behaviour.closeAfter, s.stream.Stop)
	case options.SendInitialEvents != nil && !s.behaviour.stallLists:
		end := apiNode()
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		s.stream.Add(apiNode())
		s.stream.Action(apiwatch.Bookmark, end)
	}
	return s.stream, nil
}

// failing is a server that refuses every request.
func failing(err error) behaviour { return behaviour{listError: err, watchError: err} }
