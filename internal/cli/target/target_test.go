package target

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestEveryFormNamesItsService(t *testing.T) {
	context := Namespaces{Default: "home"}
	flag := Namespaces{Flag: "shop", Default: "home"}
	for _, c := range []struct {
		line string
		in   Namespaces
		want string
	}{
		{"web", context, "[home/web]"},
		{"Web", flag, "[shop/web]"},
		{"web", Namespaces{All: true, Default: "home"}, "[/web]"},
		{"svc", context, "[home/svc]"},
		{"Service web", context, "[home/web]"},
		{"svc shop/web", context, "[shop/web]"},
		{"svc svc/web", context, "[svc/web]"},
		{"svc/web", context, "[svc/web home/web]"},
		{"services/web", flag, "[shop/web]"},
		{"shop/web", flag, "[shop/web]"},
		{"203.0.113.1", context, "203.0.113.1"},
		{"::ffff:203.0.113.1", context, "203.0.113.1"},
		{"[2001:DB8::1]", context, "2001:db8::1"},
		{"[2001:db8::1]:443", context, "[2001:db8::1]:443"},
		{"203.0.113.1/32", context, "203.0.113.1"},
		{"2001:DB8::1/128", context, "2001:db8::1"},
		{"2001:db8::/32", context, "cannot name a Service"},
		{"deploy/web", context, "[deploy/web]"},
		{"home/web", flag, "drop -n"},
		{"pod web", context, "cannot name a Service"},
		{"203.0.113.1:http", context, "cannot name a Service"},
		{"a/b/c", context, "cannot name a Service"},
		{"", context, "cannot name a Service"},
	} {
		got, err := Parse(strings.Fields(c.line), c.in)
		switch {
		case err != nil:
			expect.Says(t, err.Error(), c.want)
		case got.At.IsValid():
			expect.Equal(t, c.want, got.Address())
		default:
			expect.Equal(t, c.want, fmt.Sprint(got.Names))
		}
	}
}

func TestANamespaceCalledSvcKeepsItsServices(t *testing.T) {
	in := &model.Inspection{}
	for _, text := range []string{"home/db", "home/web", "svc/web"} {
		name, err := model.ParseNamespacedName(text)
		expect.Equal(t, nil, err)
		in.Services = append(in.Services,
			&model.InspectedService{ObservedService: &model.ObservedService{Object: model.Object{Name: name}}})
	}
	for arg, want := range map[string]string{"svc/web": "svc/web", "svc/db": "home/db"} {
		target, err := Parse([]string{arg}, Namespaces{Default: "home"})
		expect.Equal(t, nil, err)
		found, err := target.Find(in)
		expect.Equal(t, nil, err)
		expect.Equal(t, want, found[0].Name.String())
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"svc/web", " Shop/Web ", "service web", "[::1]:80", "10.0.0.1", "/", "svc svc svc"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		got, err := Parse([]string{arg}, Namespaces{Default: "home"})
		if err != nil {
			return
		}
		var plain string
		if got.At.IsValid() {
			plain = got.Address()
		} else {
			plain = got.Names[0].String()
		}
		// The agent is asked in the plain form, which must mean the same.
		again, err := Parse([]string{plain}, Namespaces{Default: "home"})
		if err != nil || again.At != got.At || !got.At.IsValid() && again.Names[0] != got.Names[0] {
			t.Errorf("%q gave %v, which reads back as %v, %v", arg, got, again, err)
		}
	})
}
