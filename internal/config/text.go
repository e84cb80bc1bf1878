package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a small text file, in UTF-8 or, with a byte order mark, in UTF-16.
func readText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%w; name a readable file", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	return decodeText(file, path, limit)
}

func decodeText(source io.Reader, name string, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), limit+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; name a readable file", err)
	case int64(len(data)) > limit:
		return "", fmt.Errorf("%s is larger than %d KiB; name the right file", name, limit>>10)
	case bytes.IndexByte(data, 0) >= 0:
		return "", fmt.Errorf("%s is not text; save it as UTF-8", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}
