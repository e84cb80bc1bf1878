package main

import (
	"fmt"
	"math"

	"github.com/spf13/pflag"
)

// The patterns catch a value of the wrong kind before it is rolled out. The program checks the rest.
const (
	ipv4Pattern = `[0-9]{1,3}(\.[0-9]{1,3}){3}`
	ipv6Pattern = `[0-9A-Fa-f]*:[0-9A-Fa-f:.]*`
	ipPattern   = `(` + ipv4Pattern + `|` + ipv6Pattern + `)`
	cidrPattern = `(` + ipv4Pattern + `/([12]?[0-9]|3[0-2])|` + ipv6Pattern + `/([1-9]?[0-9]|1[01][0-9]|12[0-8]))`
	// The probes need the port, so it cannot be left out as it can in the flag.
	addressPattern = `(([0-9]{1,3}(\.[0-9]{1,3}){3}|\[[0-9A-Fa-f:.]+\])?:[1-9][0-9]{0,4})?`
	urlPattern     = `((https?://)?([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/\S*)?)?`
	// The other durations may be 0.
	positiveDurationPattern = `[1-9][0-9]*[hms]([0-9]+[ms])*`
	linkPattern             = `[A-Za-z0-9_.-]{0,15}`
)

// byKind has a schema for each word that the help shows after a flag.
var byKind = map[string]schema{
	"bool":     {Type: types{"boolean"}},
	"ASN":      integer(1, math.MaxUint32),
	"port":     integer(1, math.MaxUint16),
	"count":    integer(0, 1<<28-1),
	"duration": orText(integer(0, 0), `0|([0-9]+(\.[0-9]+)?[hms])+`),
	"time":     text(`([0-9]+(\.[0-9]+)?(ms|s|m))+`),
	"URL":      text(urlPattern),
	"address":  text(addressPattern),
	"range":    text(`[0-9]{1,5}-[0-9]{1,5}`),
	"selector": {Type: types{"string"}},
	"CIDRs":    listOf(text(cidrPattern)),
	"IPs":      listOf(text(ipPattern + `(%\S+)?`)),
	"ports":    listOf(orText(integer(1, math.MaxUint16), `[0-9]{1,5}(-[0-9]{1,5})?`)),
}

// byName has the flags whose word says too little.
var byName = map[string]schema{
	"stuck-after":                 text(positiveDurationPattern),
	"other-proxy-timeout":         text(positiveDurationPattern),
	"leader-elect-lease-duration": text(positiveDurationPattern),
	"log-level":                   oneOf("debug", "info", "warn", "error"),
	"log-format":                  oneOf("json", "console"),
	"bgp-yield-to":                oneOf("listener", "session", "none"),
	"advertise-on-request":        listOf(oneOf("clusterip", "externalip", "loadbalancerip")),
	"advertise-classes":           listOf(text(`[A-Za-z0-9./_-]+`)),
	"service-communities":         listOf(text(`[A-Za-z_-]+|(large:)?[0-9*-]+(:[0-9*-]+){1,2}`)),
	"service-attributes":          listOf(text("all|none|local-preference|med|as-path-prepend")),
	"detect-local-mode":           oneOf("ClusterCIDR", "NodeCIDR", "BridgeInterface", "InterfaceNamePrefix"),
	"pod-bridge-interface":        text(linkPattern),
	"pod-interface-name-prefix":   text(linkPattern),
	"nodeport-addresses":          listOf(text("primary|" + cidrPattern)),
	"ipvs-scheduler": oneOf("dh", "fo", "lblc", "lblcr", "lc", "mh", "nq", "ovf", "rr", "sed", "sh", "twos",
		"wlc", "wrr"),
	"default-class": oneOf("fairlead.io/bgp", "fairlead.io/node-addresses", "none"),
}

func schemaOf(flag *pflag.Flag) (schema, error) {
	found, known := byName[flag.Name]
	if !known {
		found, known = byKind[flag.Value.Type()]
	}
	if !known {
		return found, fmt.Errorf("--%s takes a %s, which has no schema; add one to manifests/schema/kinds.go",
			flag.Name, flag.Value.Type())
	}
	return found, checkWords(flag, found)
}

// checkWords has the flag's own parser read each word that the schema allows.
func checkWords(flag *pflag.Flag, allowed schema) error {
	if allowed.Items != nil {
		allowed = *allowed.Items
	}
	for _, word := range allowed.Enum {
		if err := flag.Value.Set(*word); err != nil {
			return fmt.Errorf("the schema allows --%s=%s: %w", flag.Name, *word, err)
		}
	}
	return nil
}

func integer(least, most int64) schema {
	return schema{Type: types{"integer"}, Minimum: &least, Maximum: &most}
}

func text(pattern string) schema { return orText(schema{}, pattern) }

func orText(s schema, pattern string) schema {
	s.Type = append(s.Type, "string")
	s.Pattern = "^(" + pattern + ")$"
	return s
}

func listOf(item schema) schema { return schema{Type: types{"array"}, Items: &item} }

func oneOf(words ...string) schema {
	var s schema
	for _, word := range words {
		s.Enum = append(s.Enum, &word)
	}
	return s
}
