package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func TestAgentKeyFile(t *testing.T) {
	const key = "sixteen bytes ok"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(key+"\r\n", ""), "\x00") + "\x00"
	for name, c := range map[string]struct{ text, want, refusal string }{
		"plain":     {text: key, want: key},
		"padded":    {text: "\ufeff \t" + key + " \r\n\r\n", want: key},
		"UTF-16":    {text: utf16, want: key},
		"two lines": {text: key + "\r\n" + key + "\r\n", want: key + "\n" + key},
		"blank":     {text: " \n"},
		"short":     {text: key[1:] + "\n", refusal: "fewer than 16 bytes"},
		"binary":    {text: key + "\x00", refusal: "is not text"},
		"huge":      {text: strings.Repeat(key, 1<<13), refusal: "larger than 64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "key")
			missing, err := ReadAgentKey(path)
			expect.Equal(t, true, err == nil && missing.Reveal() == "")

			expect.Equal(t, nil, os.WriteFile(path, []byte(c.text), 0o600))
			got, err := ReadAgentKey(path)
			expect.Equal(t, c.want, got.Reveal())
			expect.Equal(t, c.refusal != "", err != nil)
			if err != nil {
				expect.Says(t, err.Error(), path, c.refusal)
				expect.Equal(t, false, strings.Contains(err.Error(), "bytes ok"))
			}
		})
	}
}
