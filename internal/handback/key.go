package handback

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/members"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	keyInterval = time.Second
	// keyPatience is how long a missing key is no problem. A kubelet can take two minutes to mount a new one.
	keyPatience = 5 * time.Minute
	// makeKeyInterval is how often a node without a key looks at the Secret.
	makeKeyInterval = 30 * time.Second
)

// followKey reads the file again and again: a Secret's volume changes by a link, which no watch of the file shows.
func (h *HandBack) followKey(ctx context.Context) {
	lastSeen := time.Now()
	repeat(ctx, keyInterval, func() {
		key, err := h.readKey()
		var problems []string
		switch {
		case err != nil:
			problems = append(problems, fmt.Sprint("--agent-key-file: ", err))
		case key != model.Password{}:
			lastSeen = time.Now()
		case time.Since(lastSeen) >= keyPatience:
			problems = append(problems, fmt.Sprintf("--agent-key-file: %s is missing or empty, so strays are reset; "+
				"put the agents' key there, or set --hand-back=false", h.options.Settings.KeyFile))
		}
		h.problems.set(fromKey, problems)
	})
}

func (h *HandBack) readKey() (model.Password, error) {
	key, err := h.options.ReadKey()
	changed := h.keys.Set(key)
	switch {
	case changed && key == model.Password{}:
		h.options.Log.Warn("The agents' key has gone", zap.Duration("stillUsedFor", members.KeyOverlap))
	case changed:
		h.options.Log.Info("Took up the agents' key", zap.String("file", h.options.Settings.KeyFile))
	}
	return key, err
}

// provideKey has the Secret filled in while the file has no key.
func (h *HandBack) provideKey(ctx context.Context) {
	if h.options.MakeKey == nil {
		return
	}
	repeat(ctx, makeKeyInterval, func() {
		key, err := h.options.ReadKey()
		var problems []string
		if err == nil && key == (model.Password{}) {
			if err := h.options.MakeKey(ctx); err != nil {
				problems = append(problems, err.Error())
			}
		}
		h.problems.set(fromSecret, problems)
	})
}
