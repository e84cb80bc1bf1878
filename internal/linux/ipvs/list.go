package ipvs

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// listStable returns every virtual server that any of several dumps shows, once, in the order of the first.
//
// The kernel resumes a long dump by position, in a table that all network
// namespaces share, and does not say when that has changed. So another program's
// deletion hides one of ours, which would then outlive its route and never be removed.
func listStable(dump func() ([]VirtualServer, error)) ([]VirtualServer, error) {
	// The one that is hidden comes just after a break in the dump, so two in a row may well hide the same.
	const alike, maxDumps = 3, 10
	position := map[model.FrontendKey]int{}
	var seen, last []VirtualServer
	for dumps, run := 0, 0; run < alike && dumps < maxDumps; dumps++ {
		servers, err := dump()
		if err != nil {
			return nil, err
		}
		if !slices.Equal(servers, last) {
			run = 0
		}
		last = servers
		run++
		for _, s := range servers {
			if i, known := position[s.Key]; known {
				seen[i] = s
			} else {
				position[s.Key] = len(seen)
				seen = append(seen, s)
			}
		}
	}
	return seen, nil
}
