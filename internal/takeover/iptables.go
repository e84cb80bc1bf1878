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

const commandTimeout = 2 * time.Minute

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
	files := model.PerFamily[string]{"/proc/net/ip_tables_names", "/proc/net/ip6_tables_names"}
	tables, _ := os.ReadFile(files[t.family])
	if len(tables) == 0 {
		return false, nil
	}
	saved, err := t.run(ctx, "save", "")
	return removalScript(saved) != "", err
}

func (t iptables) removeChains(ctx context.Context) error {
	saved, err := t.run(ctx, "save", "")
	if err != nil {
		return err
	}
	script := removalScript(saved)
	if script == "" {
		return nil
	}
	_, err = t.run(ctx, "restore", script, "--noflush", "--wait")
	return err
}

func (t iptables) run(ctx context.Context, verb, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, t.String()+"-"+verb, args...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(strings.Fields(cmd.Args[0]+" "+stderr.String()), " "), err)
	}
	return string(output), nil
}
