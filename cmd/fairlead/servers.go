package main

import (
	"context"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// A port that is in use is tried again soon at first, since it may be an agent that is just exiting.
const (
	firstBindDelay = 50 * time.Millisecond
	maxBindDelay   = 5 * time.Second
)

// servers makes the runners that serve HTTP. One whose address is not valid is turned off.
type servers struct {
	listeners *httpserve.Listeners
	log       *zap.Logger
}

func (s servers) healthz(at netip.AddrPort, handler http.Handler) runner {
	return s.whenFree(at, handler, "Cannot serve the health port; trying again",
		"free the port, or change --healthz-bind-address")
}

func (s servers) metrics(at netip.AddrPort, handler http.Handler) runner {
	return s.whenFree(at, handler, "Cannot serve metrics; trying again",
		"free the port, or change --metrics-bind-address")
}

// probes answers the kubelet when kube-proxy's file has moved the health port.
func (s servers) probes(at netip.AddrPort, handler http.Handler) runner {
	return s.whenFree(at, handler, "Cannot serve the port of the DaemonSet's probes; trying again",
		"free the port, or point the probes at another and name it in --healthz-bind-address")
}

func (s servers) profiling(at netip.AddrPort) runner {
	return s.whenFree(at, profiles(), "Cannot serve profiles; trying again",
		"free the port, or change --profiling-port")
}

// whenFree waits for a port that is in use and is no reason to serve no Service. It warns once.
func (s servers) whenFree(at netip.AddrPort, handler http.Handler, warning, remedy string) runner {
	return func(ctx context.Context) error {
		for delay := firstBindDelay; at.IsValid() && ctx.Err() == nil; delay = min(2*delay, maxBindDelay) {
			listener, err := s.listeners.Listen(at.String())
			if err == nil {
				return httpserve.Serve(ctx, listener, s.listeners.Handler(handler))
			}
			if delay == firstBindDelay {
				s.log.Warn(warning, zap.Error(err), zap.String("remedy", remedy))
			}
			select {
			case <-ctx.Done():
			case <-time.After(delay):
			}
		}
		return nil
	}
}

func serveAdmin(handler http.Handler) runner {
	return func(ctx context.Context) error {
		listener, err := admin.Listen(host.Socket)
		if err != nil {
			return err
		}
		return httpserve.Serve(ctx, listener, handler)
	}
}

// profilingAddress is on loopback, since profiles show the process's memory.
func profilingAddress(cfg *config.Config) netip.AddrPort {
	if cfg.ProfilingPort == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), cfg.ProfilingPort)
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	return mux
}
