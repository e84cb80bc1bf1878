package host

import (
	"strings"
	"testing"
)

func TestKernelsBefore59AreRefused(t *testing.T) {
	for _, release := range []string{"3.10.0-1160.el7.x86_64", "4.19.0", "5.4.0-150-generic", "5.8.18"} {
		err := CheckRelease(release)
		if err == nil || !strings.Contains(err.Error(), release) ||
			!strings.Contains(err.Error(), "upgrade the node to 5.9") {
			t.Errorf("%s: got %v, want an error with the release and the remedy", release, err)
		}
	}
}

// A release that cannot be read is no proof of an old kernel.
func TestNewerAndUnreadableReleasesPass(t *testing.T) {
	for _, release := range []string{
		"5.9", "5.9-rc1", "5.10.0-28-amd64", "6.0.0", "6.12.48+deb13-amd64", "10.1", "", "custom",
	} {
		if err := CheckRelease(release); err != nil {
			t.Errorf("%q: %v", release, err)
		}
	}
}
