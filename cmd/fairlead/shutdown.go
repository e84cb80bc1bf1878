package main

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/health"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// shutdownNotice passes the loop's answers on to the probes, and keeps whether the node is shutting down.
// The speaker asks that when the loop has ended, and the API server may be gone.
type shutdownNotice struct {
	probes   *health.Agent
	log      *zap.Logger
	underWay atomic.Bool
}

func (s *shutdownNotice) Set(answer model.AgentHealth) {
	s.probes.Set(answer)
	wasUnderWay := s.underWay.Swap(answer.ShuttingDown)
	switch {
	case answer.ShuttingDown && !wasUnderWay:
		s.log.Info("The kubelet says that the node is shutting down; draining it")
	case wasUnderWay && !answer.ShuttingDown:
		s.log.Info("The kubelet no longer says that the node is shutting down")
	}
}

// askLeaving returns what tells, at an agent's end, whether its node goes down too. Only a signal ends ctx.
func (n nodeParts) askLeaving(ctx context.Context, shutdown *shutdownNotice) func() bool {
	podStays := sync.OnceValue(func() bool { return n.api.PodStays(context.WithoutCancel(ctx), n.cfg.Pod) })
	return func() bool {
		// After a failure of our own, the kubelet starts another agent.
		return shutdown.underWay.Load() || ctx.Err() != nil && n.cfg.Pod.Name != "" && podStays()
	}
}
