package chart

import (
	"strings"
	"testing"
)

func TestNotesSpeakOfWhatIsMissingOnlyThen(t *testing.T) {
	const (
		peer    = "--set=bgp.peers.tor.address=10.0.1.1,bgp.peers.tor.asn=65000"
		noASN   = "WARNING: no value gives the nodes' AS number for tor"
		labels  = "monitoring.labels.release"
		ownJobs = "a scrape config of your own"
	)
	for _, c := range []struct{ text, with, mended string }{
		{noASN, peer, "--set=bgp.asn=64512"},
		{noASN, peer, "--set=bgp.peers.tor.localASN=64512"},
		{"the agents use https://192.0.2.1:6443", "--set=apiServer=192.0.2.1:6443", apiServer},
		{labels, allMonitoring, "--set=monitoring.labels.release=stack"},
		{ownJobs, allMonitoring + ",monitoring.podMonitor.enabled=false", "--set=monitoring.podMonitor.enabled=true"},
	} {
		wantText(t, notesWith(t, c.with), c.text)
		if strings.Contains(notesWith(t, c.with, c.mended), c.text) {
			t.Errorf("with %s the notes still say %q", c.mended, c.text)
		}
	}
}

func TestAPIServerWithoutASchemeIsHTTPS(t *testing.T) {
	_, agent := parseAgent(t, render(t, "--set=apiServer=192.0.2.1:6443"))
	if agent.Master != "https://192.0.2.1:6443" {
		t.Errorf("the agent dials %s", agent.Master)
	}
}

func notesWith(t *testing.T, flags ...string) string {
	t.Helper()
	output := helm(t, "install", append([]string{chartPath, "--dry-run=client", apiServer}, flags...)...)
	_, notes, _ := strings.Cut(output, "\nNOTES:\n")
	return notes
}
