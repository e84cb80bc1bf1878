package watch

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

var (
	errNotInstalled = apierrors.NewNotFound(corev1.Resource("nodes"), "")
	errForbidden    = apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no rule allows it"))
	errInternal     = apierrors.NewInternalError(errors.New("etcd is down"))
	errUnavailable  = apierrors.NewServiceUnavailable("starting")
	errThrottled    = apierrors.NewTooManyRequests("the cache is not ready", 1)
)

func TestOptionalKindThatFailsIsWaitedFor(t *testing.T) {
	for _, failure := range []error{errInternal, errUnavailable, errThrottled, apierrors.NewUnauthorized("expired")} {
		t.Run(failure.Error(), func(t *testing.T) {
			timetest.Test(t, func(t *testing.T) {
				s := startFakeServer(t, addOptional, failing(failure))
				pass(time.Hour)
				expect.Alike(t, false, s.isSynced())
				expect.Says(t, fmt.Sprint(s.logs.All()[:min(1, s.logs.Len())]), "Waiting for the API server", "nodes")

				s.change(behaviour{}, nil)
				pass(6 * time.Second)
				expect.Alike(t, true, s.isSynced())
				expect.Alike(t, 1, len(s.view.Take().Nodes))
			})
		})
	}
}

func TestOptionalKindThatIsAbsentCountsAsEmpty(t *testing.T) {
	for message, absence := range map[string]error{
		"Going on without a kind that is not installed": errNotInstalled,
		"Going on without a kind that cannot be read":   errForbidden,
	} {
		t.Run(message, func(t *testing.T) {
			timetest.Test(t, func(t *testing.T) {
				s := startFakeServer(t, addOptional, failing(absence))
				expect.Alike(t, true, s.isSynced())
				pass(time.Minute)
				expect.Alike(t, 1, s.logs.FilterMessage(message).Len())

				s.change(behaviour{}, nil)
				pass(6 * time.Second)
				expect.Alike(t, 1, len(s.view.Take().Nodes))
			})
		})
	}
}

func TestKindThatStaysAbsentIsAskedForSeldom(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startFakeServer(t, addOptional, failing(errNotInstalled))
		pass(10 * time.Minute)
		s.takeRequestCount()
		pass(time.Hour)
		if got := s.takeRequestCount(); got > 240 {
			t.Errorf("%d requests in an hour, want at most one in 15 s", got)
		}

		s.change(behaviour{}, nil)
		pass(45 * time.Second)
		expect.Alike(t, 1, len(s.view.Take().Nodes))
	})
}

func TestOptionalKindKeepsItsObjectsThroughAFailure(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		s := startFakeServer(t, addOptional, behaviour{})
		expect.Alike(t, 1, len(s.view.Take().Nodes))
		s.change(failing(errInternal), nil)
		pass(time.Minute)
		expect.Alike(t, 0, len(s.view.Take().Nodes))
		expect.Says(t, fmt.Sprint(s.logs.All()), "nodes")
	})
}
