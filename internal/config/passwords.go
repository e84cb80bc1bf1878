package config

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func readPasswords(path string, routers int) ([]model.Password, error) {
	if path == "" {
		return make([]model.Password, routers), nil
	}
	text, err := readText(path, 64<<10)
	if err != nil {
		return nil, err
	}
	return parsePasswords(text, routers)
}

// parsePasswords reads kube-router's format. Its errors quote nothing of the file.
func parsePasswords(text string, routers int) ([]model.Password, error) {
	separator := ","
	if !strings.Contains(text, separator) {
		separator = "\n"
	}
	fields := strings.Split(text, separator)
	for len(fields) > routers && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	if len(fields) != routers {
		return nil, fmt.Errorf("it lists %d and --peer-router-ips lists %d; "+
			"give one password for each router, or an empty one for none", len(fields), routers)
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

func decodePassword(encoded string) (model.Password, error) {
	unwrapped := strings.Join(strings.Fields(encoded), "") // base64(1) wraps a long one
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(unwrapped, "="))
	if err != nil {
		return model.Password{}, err
	}
	return model.ParsePassword(string(plain))
}
