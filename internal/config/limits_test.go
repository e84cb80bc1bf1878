package config

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestLimitsTakeAListOrOneWord(t *testing.T) {
	type classes = model.Allowlist[string]
	for text, want := range map[string]classes{
		"ALL":                     {},
		" none ":                  {Limited: true},
		"":                        {Limited: true},
		"Unset, example.com/Lb":   {Limited: true, Items: []string{"unset", "example.com/Lb"}},
		"a --advertise-classes=b": {Limited: true, Items: []string{"a", "b"}},
	} {
		c, err := load(t, "--hostname-override=a --advertise-classes="+text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		expect.Equal(t, model.ServiceLimits{Classes: want}, c.Parser.Limits)
	}
	refused(t, "--service-communities=65000:7,all", "--service-communities", "all or none alone")
	refused(t, "--service-communities=none --service-communities=65000:7", "all or none alone")
	refused(t, "--service-communities=65000", "--service-communities", `"65000"`, "65000:*")
	refused(t, "--service-attributes=origin", "--service-attributes", "local-preference, med")
	refused(t, "--advertise-classes=fairlead.io/*", "--advertise-classes", "fairlead.io/bgp")
}
