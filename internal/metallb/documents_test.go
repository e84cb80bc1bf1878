package metallb

import (
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func TestFilesAsTheyAreSavedGiveTheSameResult(t *testing.T) {
	clean := string(inputsOf(scenarios(t)["testdata/list.txtar"])[0].Data)
	want, _ := printed(t, "", file(clean))
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	asJSON, err := yaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF":            windows,
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark": "\ufeff" + clean,
		"joined files":    "kind: Namespace\n\ufeff---\n" + clean,
		"UTF-16":          powerShell,
		"empty documents": "---\n---\n# metallb\n--- # next\n" + clean + "...\n---",
		"JSON":            "\ufeff" + string(asJSON),
		"a JSON array":    "[" + string(asJSON) + "]",
	} {
		if got, stderr := printed(t, "", file(text)); got != want || want == "" {
			t.Errorf("with %s it prints:\n%s%s", name, got, stderr)
		}
	}
}

func TestAMergedFieldMayBeOverridden(t *testing.T) {
	stdout, stderr := printed(t, "", file(`items:
- &first {apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: a}, spec: {addresses: [198.19.0.1/32]}}
- {<<: *first, metadata: {name: b}}`))
	if !strings.Contains(stdout, "name: b") {
		t.Errorf("it prints:\n%s%s", stdout, stderr)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("#", len(p))), nil }

func TestInputPastALimitIsRefused(t *testing.T) {
	for want, from := range map[string]io.Reader{
		"larger than 32 MiB": endless{},
		"is not text":        strings.NewReader("\x7fELF\x00"),
		"nested more than":   strings.NewReader(strings.Repeat("[", 1000) + strings.Repeat("]", 1000)),
	} {
		if err := new(Input).Read("in", from); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
