package report

import (
	"strings"
	"testing"
)

type people struct{ Names []string }

func (r people) Print(p *Page) {
	p.Line("%d\x1b[2J", len(r.Names))
	Table(p, "NAME,NOTE", r.Names, func(name string) []string { return []string{name, ""} })
	Table(p, "EMPTY", nil, func(name string) []string { return []string{name} })
}

func TestOthersTextCannotBreakTheLayout(t *testing.T) {
	for format, want := range map[Format]string{
		Text: "2 [2J\n\nNAME     NOTE\na b c    -\nlongest  -\n",
		JSON: "{\n  \"Names\": [\n    \"a\\tb\\nc\",\n    \"longest\"\n  ]\n}\n",
	} {
		var got strings.Builder
		err := format.Write(&got, people{Names: []string{"a\tb\nc", "longest"}})
		if err != nil || got.String() != want {
			t.Errorf("%s: got %q, %v; want %q", format, got.String(), err, want)
		}
	}
}
