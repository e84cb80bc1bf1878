package external

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

var errNoAnswer = errors.New("gives no answer")

// AskHealthz returns nil for a 200. An error is a sentence that lacks its subject, the health check.
func AskHealthz(ctx context.Context, at netip.AddrPort) error {
	target := url.URL{Scheme: "http", Host: at.String(), Path: "/healthz"}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return fmt.Errorf("cannot be asked: %w", err)
	}
	// A bare transport uses no HTTP proxy and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		// Without the source port, which would make each failure a new problem.
		return fmt.Errorf("%w (%w)", errNoAnswer, errno)
	}
	if err != nil {
		return errNoAnswer
	}
	_ = response.Body.Close() // the status is the whole answer
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("says %d", response.StatusCode)
	}
	return nil
}

// Check asks once, within the timeout. A proxy that has no health check passes.
func Check(
	ctx context.Context, settings model.OtherProxySettings, ask func(context.Context, netip.AddrPort) error,
) error {
	if !settings.Healthz.IsValid() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	if err := ask(ctx, settings.Healthz); err != nil {
		return fmt.Errorf("the other proxy's /healthz at %s %w", settings.Healthz, err)
	}
	return nil
}

// Describe returns the status for the result of a [Check].
func Describe(settings model.OtherProxySettings, err error) status.OtherProxy {
	described := status.OtherProxy{Healthz: settings.Healthz}
	if err != nil {
		described.Failure = err.Error()
	}
	return described
}
