package takeover

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const iptablesDeadline = 2 * time.Minute

// iptables is the rules of one family in one backend, nft or legacy. A proxy may have used either.
type iptables struct {
	family  model.Family
	backend string
}

func (t iptables) String() string {
	return model.PerFamily[string]{"iptables-", "ip6tables-"}[t.family] + t.backend
}

func (t iptables) hasLegacyChains(ctx context.Context) (bool, error) {
	// The file is missing until something has loaded the legacy module.
	tables, _ := os.ReadFile(model.PerFamily[string]{"/proc/net/ip_tables_names", "/proc/net/ip6_tables_names"}[t.family])
	if len(tables) == 0 {
		return false, nil
	}
	saved, err := t.run(ctx, "save", "")
	return removalScript(saved) != "", err
}

func (t iptables) removeChains(ctx context.Context) error {
	saved, err := t.run(ctx, "save", "")
	if script := removalScript(saved); err == nil && script != "" {
		_, err = t.run(ctx, "restore", script, "--noflush", "--wait")
	}
	return err
}

func (t iptables) run(ctx context.Context, verb, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, iptablesDeadline)
	defer cancel()
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, t.String()+"-"+verb, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(strings.Fields(cmd.Args[0]+" "+complaint.String()), " "), err)
	}
	return string(output), nil
}
