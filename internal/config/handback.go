package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	minAgentKeySize     = 16
	maxAgentKeyFileSize = 64 << 10
)

func (f *Flags) registerHandBack(set *pflag.FlagSet) {
	s := &f.config.HandBack
	set.BoolVar(&s.Enabled, "hand-back", true,
		"send a connection that a router has moved here on to the node that has it; it needs the agents' key")
	set.StringVar(&s.KeyFile, "agent-key-file", "",
		"`file` with the key that all agents share, for hand-back and layer 2: any text of 16 bytes or more; "+
			"it may appear or change at any time (default $AGENT_KEY_FILE)")
	set.StringVar(&s.KeySecret, "agent-key-secret", "",
		"`name` of the Secret that is mounted as that file; "+
			"while it is empty, the agent writes a random key into it (default $AGENT_KEY_SECRET)")
	set.Var(one(&s.Port, "port", fmt.Sprint(model.DefaultAgentPort), parsePort), "agent-port",
		"the UDP port at which the agents ask each other; the same on every node")
}

// handBack takes the environment too, since an overlay that gives the DaemonSet its flags replaces those of the base.
func (f *Flags) handBack(c *Config) error {
	s := &c.HandBack
	if !f.set.Changed("agent-key-file") {
		s.KeyFile = os.Getenv("AGENT_KEY_FILE")
		s.KeySecret = cmp.Or(s.KeySecret, os.Getenv("AGENT_KEY_SECRET"))
	}
	if s.KeySecret != "" && s.KeyFile == "" {
		return errors.New("--agent-key-secret needs the file at which that Secret is mounted; set --agent-key-file")
	}
	if s.Off() == "" {
		c.Plan.RefusedPorts = append(c.Plan.RefusedPorts, model.PortRange{First: s.Port, Last: s.Port})
	}
	return nil
}

// ReadAgentKey returns the zero value, and no error, for a file that is missing or empty. No error quotes the key.
func ReadAgentKey(path string) (model.Password, error) {
	text, err := readText(path, maxAgentKeyFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return model.Password{}, nil
	}
	if err != nil {
		return model.Password{}, err
	}
	return parseAgentKey(text, path)
}

// DecodeAgentKey gives what [ReadAgentKey] will once a Secret's value is mounted.
func DecodeAgentKey(value []byte, secret model.NamespacedName) (model.Password, error) {
	source := "the Secret " + secret.String()
	text, err := decodeText(bytes.NewReader(value), source, maxAgentKeyFileSize)
	if err != nil {
		return model.Password{}, err
	}
	return parseAgentKey(text, source)
}

func parseAgentKey(text, source string) (model.Password, error) {
	text = strings.TrimSpace(text)
	if text != "" && len(text) < minAgentKeySize {
		return model.Password{}, fmt.Errorf("%s has a key of fewer than %d bytes; "+
			"give a longer one, such as the output of \"openssl rand -base64 32\"", source, minAgentKeySize)
	}
	return model.NewPassword(text), nil
}
