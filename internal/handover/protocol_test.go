package handover

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

// versionOne returns a message of each shape, as the first release that hands over wrote it.
func versionOne(t testing.TB) []string {
	text, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func framed(text string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

// A field that is renamed would be dropped in silence between two releases.
func TestVersionOneIsReadAndWrittenAsItWas(t *testing.T) {
	for _, line := range versionOne(t) {
		m, err := readMessage(bytes.NewReader(framed(line)))
		expect.Equal(t, nil, err)
		written, err := json.Marshal(m)
		expect.Equal(t, nil, err)
		expect.Equal(t, line, string(written))
	}
}

func FuzzReadMessage(f *testing.F) {
	for _, line := range versionOne(f) {
		f.Add(framed(line))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		if _, err := readMessage(stream); err != nil {
			return
		}
		if taken := len(data) - stream.Len(); taken > lengthSize+int(binary.BigEndian.Uint32(data)) {
			t.Errorf("it took %d bytes, and so perhaps the next message's descriptor", taken)
		}
	})
}
