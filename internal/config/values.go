package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// value is a flag that is parsed as it is read.
type value struct {
	kind, text string
	set        func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text = text
	return v.set(strings.TrimSpace(text))
}

// one is a flag with a single value. Its default is written as a user would write it.
func one[T any](into *T, kind, preset string, parse func(string) (T, error)) pflag.Value {
	v := &value{kind: kind, set: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
	if preset != "" {
		if err := v.Set(preset); err != nil {
			panic(fmt.Sprintf("bad default %q: %v", preset, err))
		}
	}
	return v
}

// list is a flag that takes commas and can be repeated.
func list[L ~[]T, T any](into *L, kind string, parse func(string) (T, error)) pflag.Value {
	return &value{kind: kind, set: func(text string) error {
		for field := range strings.SplitSeq(text, ",") {
			// A Pod's args pass through no shell, and kube-router's lists are often quoted there.
			field = strings.TrimSpace(strings.Trim(strings.TrimSpace(field), `"'`))
			if field == "" {
				continue
			}
			item, err := parse(field)
			if err != nil {
				return fmt.Errorf("%q: %w", field, err)
			}
			*into = append(*into, item)
		}
		return nil
	}}
}

// listOr is a list with a default, which the first use of the flag replaces.
func listOr[L ~[]T, T any](into *L, kind, preset string, parse func(string) (T, error)) pflag.Value {
	add := list(into, kind, parse).Set
	given := false
	if err := add(preset); err != nil {
		panic(fmt.Sprintf("bad default %q: %v", preset, err))
	}
	return &value{kind: kind, text: preset, set: func(text string) error {
		if !given {
			*into = nil
			given = true
		}
		return add(text)
	}}
}

func parseCIDR(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, errors.New("give a CIDR such as 10.244.0.0/16")
	}
	return prefix.Masked(), nil
}

func parseRouterID(text string) (netip.Addr, error) {
	if text == "" || strings.EqualFold(text, "generate") { // kube-router's word for the default
		return netip.Addr{}, nil
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || !addr.Is4() || addr.IsUnspecified() {
		return netip.Addr{}, errors.New("give four numbers in the form of an IPv4 address, such as 10.0.1.11")
	}
	return addr, nil
}

func parseASN(text string) (uint32, error) {
	if text == "" {
		return 0, nil
	}
	return model.ParseASN(text)
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("give a port from 1 to 65535")
	}
	return uint16(port), nil
}

func parsePortRange(text string) (model.PortRange, error) {
	from, to, _ := strings.Cut(strings.Replace(text, ":", "-", 1), "-") // kube-router takes either
	first, firstErr := parsePort(from)
	last, lastErr := parsePort(to)
	if firstErr != nil || lastErr != nil || first > last {
		return model.PortRange{}, errors.New("give the API server's range, such as 30000-32767")
	}
	return model.PortRange{First: first, Last: last}, nil
}

// bindAddress parses an address with or without a port. Empty turns the server off.
func bindAddress(defaultPort uint16) func(string) (netip.AddrPort, error) {
	return func(text string) (netip.AddrPort, error) {
		if text == "" {
			return netip.AddrPort{}, nil
		}
		if addr, err := netip.ParseAddr(text); err == nil {
			return netip.AddrPortFrom(addr, defaultPort), nil
		}
		if strings.HasPrefix(text, ":") {
			text = "0.0.0.0" + text
		}
		addr, err := netip.ParseAddrPort(text)
		if err != nil || addr.Port() == 0 {
			return netip.AddrPort{}, fmt.Errorf("give an IP address and a port, such as 0.0.0.0:%d", defaultPort)
		}
		return addr, nil
	}
}

func parseMaster(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(text, "$(") {
		return "", errors.New("give the API server's URL, such as https://192.0.2.1:6443")
	}
	return text, nil
}

// parseSeconds reads a duration that the kernel keeps in whole seconds.
func parseSeconds(text string) (time.Duration, error) {
	const maxDuration = 24 * 24 * time.Hour // the kernel counts milliseconds in 31 bits
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 || d > maxDuration || d%time.Second != 0 {
		return 0, errors.New("give whole seconds with a unit, such as 30s or 2h, up to 576h")
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 28)
	if err != nil {
		return 0, errors.New("give a whole number from 0 to 268435455")
	}
	return int(count), nil
}

// linkName is strict because the name goes into a rule.
var linkName = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,15}$`)

func parseLinkName(text string) (string, error) {
	if !linkName.MatchString(text) {
		return "", errors.New("give at most 15 letters, digits, dots, dashes and underscores")
	}
	return text, nil
}

// oneOf parses a word from a fixed list, whatever its case.
func oneOf[T ~string](words ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		var names []string
		for _, word := range words {
			if strings.EqualFold(text, string(word)) {
				return word, nil
			}
			names = append(names, string(word))
		}
		return "", fmt.Errorf("give one of %s", strings.Join(names, ", "))
	}
}
