package compat

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairlead-lb/fairlead/e2e/lab/tools"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBuildKeepsWhatIsReleased(t *testing.T) {
	root, err := tools.Checkout()
	must(t, err)
	cache, err := tools.OpenCache()
	must(t, err)
	build := Build{Source: root}
	must(t, cache.Locked(func() (err error) {
		build.Binary, err = cache.Fairlead()
		return err
	}))
	for _, topic := range slices.Sorted(maps.Keys(Topics)) {
		t.Run(topic, func(t *testing.T) {
			facts, err := Topics[topic](build)
			must(t, err)
			must(t, Check(topic, facts))
		})
	}
}

// edit changes a sample. want is how the one complaint starts, or empty if the edit is compatible.
type edit struct{ name, from, to, want string }

func checkEdits(t *testing.T, sample string, observe func(Facts, string) error, edits []edit) {
	released := Facts{}
	must(t, observe(released, sample))
	for _, e := range edits {
		t.Run(e.name, func(t *testing.T) {
			if !strings.Contains(sample, e.from) {
				t.Fatalf("the sample lacks %q", e.from)
			}
			current := Facts{}
			must(t, observe(current, strings.Replace(sample, e.from, e.to, 1)))
			got := breaks(parseFacts(released.String()), current)
			if e.want == "" && len(got) > 0 {
				t.Errorf("got %q, want no complaint", got)
			}
			if e.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], e.want)) {
				t.Errorf("got %q, want %q", got, e.want)
			}
		})
	}
}

func TestSchemaMayOnlyGrow(t *testing.T) {
	const sample = `{type: object, required: [asn], properties: {
  asn: {type: integer, description: old}, port: {type: integer, default: 179}, family: {enum: [IPv4, IPv6]}}}`
	observe := func(facts Facts, text string) error {
		var schema object
		err := yaml.Unmarshal([]byte(text), &schema)
		addSchema(facts, "$", schema)
		return err
	}
	rule := func(text string) string { return "x-kubernetes-validations: [{rule: '" + text + "'}]" }
	checkEdits(t, sample, observe, []edit{
		{"new description", "old", "new", ""},
		{"new field", "port:", "ttl: {type: integer, minimum: 1}, port:", ""},
		{"new enum value", "IPv6", "IPv6, Both", ""},
		{"lost enum value", ", IPv6", "", "removed: $.family allows IPv6"},
		{"renamed field", "port:", "tcpPort:", "removed: $.port"},
		{"newly required", "[asn]", "[asn, port]", "changed: $ "},
		{"new limit", "description: old", "maximum: 9", "changed: $.asn"},
		{"new enum", "description: old", "enum: [1]", "changed: $.asn"},
		{"new rule", "description: old", "x-kubernetes-validations: [{rule: self > 1}]", "changed: $.asn"},
		{"alternative to a required field", "required: [asn]", rule("has(self.asn) != has(self.any)"), ""},
		{"old field as the alternative", "required: [asn]", rule("has(self.asn) != has(self.port)"), "changed: $ "},
		{"rule for a new field", "required:", rule("!has(self.any) || has(self.port)") + ", required:", ""},
		{"rule on an old one", "required:", rule("!has(self.port) || has(self.asn)") + ", required:", "changed: $ "},
		{"other default", "179", "180", "changed: $.port"},
	})
}

func TestFlagMayOnlyBeReworded(t *testing.T) {
	const sample = "  -o, --output format   table or json (default table)"
	observe := func(facts Facts, line string) error {
		addFlag(facts, "run", line)
		return nil
	}
	checkEdits(t, sample, observe, []edit{
		{"new usage", "table or json", "how to print", ""},
		{"lost shorthand", "-o,", "   ", "removed: run -o"},
		{"other type", " format", "", "changed: run --output"},
		{"other default", "default table", "default json", "changed: run --output"},
	})
}

func TestJSONMayOnlyGrow(t *testing.T) {
	const sample = `[{"asn": 1, "state": "down", "peers": []}, {"peers": ["a"]}]`
	observe := func(facts Facts, text string) error { return facts.AddJSON("status", text) }
	checkEdits(t, sample, observe, []edit{
		{"new field", `"asn"`, `"ttl": 1, "asn"`, ""},
		{"renamed field", `"asn"`, `"as"`, "removed: status $[].asn"},
		{"other type", `1`, `"1"`, "changed: status $[].asn"},
		{"null for empty", `[]`, `null`, "changed: status $[].peers"},
		{"renamed value", `down`, `idle`, `removed: status $[].state can be "down"`},
	})
}

func TestMetricsMayOnlyGrow(t *testing.T) {
	const sample = "# TYPE fairlead_x gauge\nfairlead_x{kind=\"rules\",peer=\"a\"} 1\n"
	observe := func(facts Facts, text string) error {
		facts.AddMetrics("agent", text)
		return nil
	}
	checkEdits(t, sample, observe, []edit{
		{"other peer", `"a"`, `"b"`, ""},
		{"other type", "gauge", "counter", "changed: agent fairlead_x"},
		{"renamed label", "peer", "router", "removed: agent fairlead_x label peer"},
		{"renamed value", "rules", "nft", `removed: agent fairlead_x label kind can be "rules"`},
	})
}
