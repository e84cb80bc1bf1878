package config

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestTTLSecurityGoesWithBFD(t *testing.T) {
	const line = "--cluster-asn=1 --peer-router-ips=10.0.1.1 --peer-router-asns=2 --enable-bfd"
	changes{line + " --peer-router-ttl-security": func(c *Config) {
		spec := router("10.0.1.1", model.DefaultBGPPort, 2)
		spec.BFD = model.DefaultBFD
		spec.TTLSecurity = true
		c.BGP.ASN = 1
		c.BGP.Specs = []*model.PeerSpec{spec}
	}}.check(t)
	refused(t, line+" --peer-router-multihop-ttl=255", "--peer-router-ttl-security")
}

func TestYieldToTakesOneOfThreeWords(t *testing.T) {
	changes{"--bgp-yield-to=Session": func(c *Config) { c.BGP.YieldTo = model.YieldToSession }}.check(t)
	refused(t, "--bgp-yield-to=calico", "--bgp-yield-to", "listener, session, none")
}
