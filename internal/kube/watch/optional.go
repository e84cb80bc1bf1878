package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// A kind that cannot be listed is asked for again after 1 to 3 times these intervals.
const (
	fastPoll = 2 * time.Second
	slowPoll = 15 * time.Second
	// slowPollAfter outlasts an installation. A kind that is still absent by then may never come, and every node asks.
	slowPollAfter = 2 * time.Minute
	// maxNeedsWait is how long a kind that has just become readable waits for those that it needs.
	maxNeedsWait = 5 * time.Second
)

// errMayExist marks a kind that is installed and forbidden.
var errMayExist = errors.New("the kind is installed, so it may have objects")

// optionalKind watches a kind that Fairlead can do without: its CRD, or the right to read it, may come later or never.
// While it cannot be read, the view of it stays as it was.
type optionalKind struct {
	*reflectors
	source
	reflector  *cache.Reflector
	markListed func()
	status     *kindStatus

	// askAfter, if set, is closed when the first request may be made.
	askAfter <-chan struct{}
	// onList, if set, is called after each real list.
	onList func()
	// onFailure, if set, is called when the kind is no longer being watched, until the next list.
	onFailure func()
	// isInstalled, if set, keeps a kind that exists and is forbidden from counting as empty.
	isInstalled func(context.Context) (bool, error)
	// needs are the kinds without which its objects would be misread. Their rights come together with its own.
	needs []*optionalKind

	askNow    signal
	hasListed chan struct{} // closed at the first real list

	listed      bool      // it holds up the view no longer
	reported    bool      // the present failure is in the log
	absentSince time.Time // zero unless it is missing or forbidden
}

func addOptional[O metav1.Object, T any](r *reflectors, from source, kind O, parse func(O) *T, into sink[T]) {
	newOptionalKind(r, from, kind, parse, into)
}

// newOptionalKind is addOptional for a caller that has more to set before the reflectors start.
func newOptionalKind[O metav1.Object, T any](
	r *reflectors, from source, kind O, parse func(O) *T, into sink[T],
) *optionalKind {
	k := &optionalKind{
		reflectors: r,
		source:     from,
		markListed: r.expectList(),
		status:     r.newKindStatus(from.resource, nil),
		askNow:     newSignal(),
		hasListed:  make(chan struct{}),
	}
	closeHasListed := sync.OnceFunc(func() { close(k.hasListed) })
	listWatch := freshListWatch(from.listWatch, func(context.Context, error) {})
	store := newStore(into, parse, newWatchState(), func() { // its age is not part of the view's
		if k.onList != nil {
			k.onList()
		}
		closeHasListed()
		k.noteList(nil)
	})
	k.reflector = cache.NewReflectorWithOptions(listWatch, kind, store, reflectorOptions(from))
	r.loops = append(r.loops, k.run)
	return k
}

func (k *optionalKind) run(ctx context.Context) {
	if k.askAfter != nil {
		select {
		case <-ctx.Done():
			return
		case <-k.askAfter:
		}
	}
	for {
		err := k.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && k.onFailure != nil {
			k.onFailure()
		}
		if err != nil {
			k.noteFailure(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.askNow:
		case <-time.After(wait.Jitter(k.pollInterval(), 2)):
		}
	}
}

// listAndWatch asks for one object first. A reflector would make two requests, and retry some failures in silence.
func (k *optionalKind) listAndWatch(ctx context.Context) error {
	if _, err := k.listWatch.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return k.checkForbidden(ctx, err)
	}
	if !k.absentSince.IsZero() {
		k.awaitNeeds(ctx)
	}
	k.absentSince = time.Time{}
	err := k.reflector.ListAndWatchWithContext(ctx)
	if err == nil {
		k.reported = false
	}
	return err
}

func (k *optionalKind) checkForbidden(ctx context.Context, failure error) error {
	if k.isInstalled == nil || !apierrors.IsForbidden(failure) {
		return failure
	}
	installed, err := k.isInstalled(ctx)
	switch {
	case err != nil:
		return err
	case installed:
		return fmt.Errorf("%w: %w", errMayExist, failure)
	}
	return failure
}

// awaitNeeds spares the other kinds the rest of their pause, in which this one's objects would keep VIPs back.
func (k *optionalKind) awaitNeeds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxNeedsWait)
	defer cancel()
	for _, needed := range k.needs {
		needed.askNow.send()
	}
	for _, needed := range k.needs {
		select {
		case <-needed.hasListed:
		case <-ctx.Done():
		}
	}
}

func (k *optionalKind) pollInterval() time.Duration {
	if !k.absentSince.IsZero() && time.Since(k.absentSince) > slowPollAfter {
		return slowPoll
	}
	return fastPoll
}

func (k *optionalKind) noteList(absence error) {
	k.listed = true
	k.status.setListed(absence)
	k.markListed()
}

// noteFailure takes only two answers to mean that there is nothing to read. After any other the objects may well
// exist, and to go on without them would drop sessions, or find every address outside its pool.
func (k *optionalKind) noteFailure(err error) {
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered && k.listed {
		return // the client has logged that the server is away
	}
	remedy := "see the API server's log"
	if errors.Is(err, errMayExist) {
		remedy = "apply the ClusterRole from the manifests"
	} else if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		k.noteAbsence(err)
	}
	switch {
	case !k.listed:
		k.status.setFailure(err)
		k.client.WarnUnavailable(fmt.Errorf("%s: %w", k.resource, err),
			"nothing starts until this kind has been listed; "+remedy)
		return
	case k.reported:
		return
	case apierrors.IsNotFound(err):
		k.log.Info("Going on without a kind that is not installed", zap.String("resource", k.resource))
	default:
		k.log.Warn("Going on without a kind that cannot be read", zap.String("resource", k.resource), zap.Error(err))
	}
	k.reported = true
}

func (k *optionalKind) noteAbsence(err error) {
	k.noteList(err)
	if k.absentSince.IsZero() {
		k.absentSince = time.Now()
	}
}
