package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/admin"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/httpserve"
	"github.com/fairlead-lb/fairlead/internal/linux/host"
)

// listeners are the agent's own sockets. One that is turned off is nil.
type listeners struct{ healthz, profiling, admin net.Listener }

func listen(cfg *config.Config) (l listeners, err error) {
	if cfg.Healthz.IsValid() {
		l.healthz, err = httpserve.Listen(cfg.Healthz.String())
		if err != nil {
			return l, healthzError(err)
		}
	}
	if cfg.ProfilingPort != 0 {
		// Profiles show the process's memory, so only on loopback.
		l.profiling, err = httpserve.Listen(fmt.Sprint("127.0.0.1:", cfg.ProfilingPort))
		if err != nil {
			return l, fmt.Errorf("%w; change --profiling-port", err)
		}
	}
	l.admin, err = admin.Listen(host.Socket)
	return l, err
}

func healthzError(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop kube-proxy if it still runs on this node, or change --healthz-bind-address", err)
	}
	return fmt.Errorf("%w; give --healthz-bind-address an address that every node has, such as 0.0.0.0", err)
}

func serve(listener net.Listener, handler http.Handler) runner {
	return func(ctx context.Context) error {
		if listener == nil {
			return nil
		}
		return httpserve.Serve(ctx, listener, handler)
	}
}

func serveMetrics(at netip.AddrPort, handler http.Handler, log *zap.Logger) runner {
	return serveWhenFree(at, handler, func(err error) {
		log.Warn("Cannot serve metrics; trying again", zap.Error(err),
			zap.String("remedy", "free the port, or change --metrics-bind-address"))
	})
}

// serveProbes answers the kubelet when kube-proxy's file has moved the health port.
func serveProbes(at netip.AddrPort, handler http.Handler, log *zap.Logger) runner {
	return serveWhenFree(at, handler, func(err error) {
		log.Warn("Cannot serve the port of the DaemonSet's probes; trying again", zap.Error(err),
			zap.String("remedy", "free the port, or point the probes at another and name it in --healthz-bind-address"))
	})
}

// serveWhenFree waits for a port that is in use and is no reason to serve no Service. It warns once.
func serveWhenFree(at netip.AddrPort, handler http.Handler, warn func(error)) runner {
	return func(ctx context.Context) error {
		for said := false; at.IsValid() && ctx.Err() == nil; said = true {
			listener, err := httpserve.Listen(at.String())
			if err == nil {
				return httpserve.Serve(ctx, listener, handler)
			}
			if !said {
				warn(err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(5 * time.Second):
			}
		}
		return nil
	}
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	return mux
}
