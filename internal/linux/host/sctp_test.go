package host

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSCTPIsRefusedOnlyOnTheKernelsOwnWord(t *testing.T) {
	for config, want := range map[string]error{
		"CONFIG_IP_VS=m\n# CONFIG_IP_VS_PROTO_SCTP is not set\n":   errNoSCTP,
		"CONFIG_IP_VS_PROTO_SCTP=y\n# CONFIG_IP_SCTP is not set\n": nil,
		"": nil,
	} {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write([]byte(config))
		path := filepath.Join(t.TempDir(), "config.gz")
		if err := errors.Join(err, writer.Close(), os.WriteFile(path, packed.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got := checkSCTP("/no/such/config", path); !errors.Is(got, want) {
			t.Errorf("%q: got %v, want %v", config, got, want)
		}
	}
}
