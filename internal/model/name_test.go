package model

import (
	"strings"
	"testing"
	"time"
)

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"shop/web", "shop/web"},
		{" Shop/WEB\n", "shop/web"},
		{"web", "default/web"},
	} {
		got, err := ParseNamespacedName(c.text)
		if err != nil || got.String() != c.want {
			t.Errorf("%q gave %s, %v; want %s", c.text, got, err, c.want)
		}
	}
	for _, text := range []string{"", "/web", "shop/", "a/b/c", "web.shop"} {
		_, err := ParseNamespacedName(text)
		if err == nil || !strings.Contains(err.Error(), "give NAMESPACE/NAME") {
			t.Errorf("%q gave %v, want the remedy", text, err)
		}
	}
}

func TestSeniorityGoesByAgeThenByName(t *testing.T) {
	ordered := []Seniority{
		{Created: time.Unix(1, 0), Name: NamespacedName{Namespace: "z", Name: "z"}},
		{Created: time.Unix(2, 0), Name: NamespacedName{Namespace: "a", Name: "z"}},
		{Created: time.Unix(2, 0), Name: NamespacedName{Namespace: "b", Name: "a"}},
		{Created: time.Unix(2, 0), Name: NamespacedName{Namespace: "b", Name: "b"}},
	}
	for i, junior := range ordered[1:] {
		if senior := ordered[i]; senior.Compare(junior) >= 0 || junior.Compare(senior) <= 0 {
			t.Errorf("%v does not come before %v", senior, junior)
		}
	}
}
