package main

import (
	"context"
	"path/filepath"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/handback"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// newHandBack returns it with a view of the cluster that shows it each change as the control loop takes it.
func (n nodeParts) newHandBack(cluster agent.Cluster) (*handback.HandBack, agent.Cluster) {
	settings := n.cfg.HandBack
	options := handback.Options{
		Node:      n.cfg.Plan.NodeName,
		Settings:  settings,
		Directory: handback.NewDirectory(n.cfg.Plan.NodeName),
		ReadKey:   func() (model.Password, error) { return config.ReadAgentKey(settings.KeyFile) },
		Log:       n.log.Named("hand-back"),
	}
	if settings.KeySecret != "" {
		secret := model.NamespacedName{Namespace: n.cfg.Pod.Namespace, Name: settings.KeySecret}
		options.MakeKey = func(ctx context.Context) error {
			return write.FillSecret(ctx, n.api, secret, filepath.Base(settings.KeyFile))
		}
	}
	handBack := handback.New(options)
	if !handBack.NeedsRules() {
		return handBack, cluster
	}
	return handBack, sharedCluster{Cluster: cluster, directory: options.Directory}
}

type sharedCluster struct {
	agent.Cluster
	directory *handback.Directory
}

func (c sharedCluster) Take() model.ClusterChanges {
	changes := c.Cluster.Take()
	c.directory.Apply(changes)
	return changes
}
