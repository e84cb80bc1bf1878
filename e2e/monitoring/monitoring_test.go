// Package monitoring tests manifests/monitoring with promtool, and needs no lab.
package monitoring

import (
	"fmt"
	"os"
	"testing"

	"github.com/fairlead-lb/fairlead/e2e/lab/alerts"
	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

const root = "../.."

func TestMain(m *testing.M) {
	if err := putPromtoolOnPath(); err != nil {
		fmt.Fprintln(os.Stderr, "monitoring:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func putPromtoolOnPath() error {
	cache, err := tools.OpenCache()
	if err != nil {
		return err
	}
	if err := cache.Locked(cache.Promtool); err != nil {
		return err
	}
	return os.Setenv("PATH", cache.Bin()+":"+os.Getenv("PATH"))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return text
}

func shipped(t *testing.T) alerts.Rules {
	t.Helper()
	rules, err := alerts.Shipped(root)
	must(t, err)
	return rules
}
