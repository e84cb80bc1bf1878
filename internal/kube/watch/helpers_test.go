package watch

import (
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var (
	web = named("web")
	db  = named("db")
)

func named(name string) model.NamespacedName {
	return model.NamespacedName{Namespace: "shop", Name: name}
}

func addrs(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}
