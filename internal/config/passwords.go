package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func readPasswords(path string, routers int) ([]model.Password, error) {
	if path == "" {
		return make([]model.Password, routers), nil
	}
	text, err := readText(path, 64<<10)
	if err != nil {
		// Somebody who renames kube-router's --peer-router-passwords has a password in place of the path.
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%w; name a readable file that holds the passwords", failure.Err)
		}
		return nil, err
	}
	return parsePasswords(text, routers)
}

// parsePasswords reads kube-router's format. Its errors quote nothing of the file.
func parsePasswords(text string, routers int) ([]model.Password, error) {
	fields, err := splitPasswords(text)
	if err != nil {
		return nil, err
	}
	for len(fields) > routers && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	if len(fields) < routers && strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty; write the passwords into it, or drop the flag")
	}
	if len(fields) != routers {
		return nil, fmt.Errorf("it lists %d and --peer-router-ips lists %d; "+
			"give one password for each router, with commas between; an empty one is none", len(fields), routers)
	}
	passwords := make([]model.Password, routers)
	for i, field := range fields {
		password, err := decodePassword(field)
		if err != nil {
			return nil, fmt.Errorf("entry %d is not a line of at most %d bytes in base64; "+
				"write it with: printf %%s PASSWORD | base64 -w0", i+1, model.MaxPasswordLength)
		}
		passwords[i] = password
	}
	return passwords, nil
}

// splitPasswords splits at commas, or else at line ends. Blank lines at the end are an editor's, and no entries.
func splitPasswords(text string) ([]string, error) {
	if strings.Contains(text, ",") {
		return splitAtCommas(text)
	}
	lines := strings.Split(strings.TrimRightFunc(text, unicode.IsSpace), "\n")
	wrapped := slices.IndexFunc(lines[:len(lines)-1], mayBeWrapped)
	if wrapped >= 0 {
		return nil, fmt.Errorf("line %d may be a password, or the start of one that base64 wrapped; "+
			"put a comma after each password", wrapped+1)
	}
	return lines, nil
}

func splitAtCommas(text string) ([]string, error) {
	entries := strings.Split(text, ",")
	for i, entry := range entries {
		first, _, continues := strings.Cut(strings.TrimSpace(entry), "\n")
		if continues && !mayBeWrapped(first) {
			return nil, fmt.Errorf("entry %d goes on in the next line; put a comma after each password", i+1)
		}
	}
	return entries, nil
}

// mayBeWrapped reports whether a line is as wide as base64(1) makes those of a long password.
func mayBeWrapped(line string) bool {
	const wrapWidth = 76
	line = strings.TrimSpace(line)
	return len(line) == wrapWidth && !strings.HasSuffix(line, "=")
}

func decodePassword(encoded string) (model.Password, error) {
	unwrapped := strings.Join(strings.Fields(encoded), "") // base64(1) wraps a long one
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(unwrapped, "="))
	if err != nil {
		return model.Password{}, err
	}
	return model.ParsePassword(string(plain))
}
