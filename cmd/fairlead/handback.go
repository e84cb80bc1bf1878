package main

import (
	"context"
	"path/filepath"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/config"
	"github.com/fairlead-lb/fairlead/internal/handback"
	"github.com/fairlead-lb/fairlead/internal/kube/write"
	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// newAgentKey returns what follows the key that hand-back and layer 2 need.
func (n nodeParts) newAgentKey() *members.KeyFile {
	settings := n.cfg.HandBack
	options := members.KeyOptions{
		Path: settings.KeyFile,
		Read: func() (model.Password, error) { return config.ReadAgentKey(settings.KeyFile) },
		Log:  n.log,
	}
	if settings.KeySecret != "" {
		secret := model.NamespacedName{Namespace: n.cfg.Pod.Namespace, Name: settings.KeySecret}
		options.Make = func(ctx context.Context) (model.Password, error) {
			value, err := write.FillSecret(ctx, n.api, secret, filepath.Base(settings.KeyFile))
			if err != nil {
				return model.Password{}, err
			}
			return config.DecodeAgentKey(value, secret)
		}
	}
	return members.NewKeyFile(options)
}

// newHandBack returns it with a view of the cluster that shows it each change as the control loop takes it.
func (n nodeParts) newHandBack(cluster agent.Cluster, key *members.KeyFile) (*handback.HandBack, agent.Cluster) {
	options := handback.Options{
		Node:      n.cfg.Plan.NodeName,
		Settings:  n.cfg.HandBack,
		Directory: handback.NewDirectory(n.cfg.Plan.NodeName),
		Key:       key,
		Log:       n.log.Named("hand-back"),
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
