package policyroute

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Clear removes all that a [Keeper] has made.
func Clear() error {
	_, problems, err := reconcile(&model.Routing{})
	return errors.Join(append(problems, err)...)
}

// reconcile writes what differs from wanted, unless that is nil, and returns what the kernel then has.
// Its error says that the kernel could not be read.
func reconcile(wanted *model.Routing) (found state, problems []error, _ error) {
	k, err := openKernel()
	if err != nil {
		return state{}, nil, err
	}
	defer k.close()
	if wanted == nil {
		found, err = k.read(model.Routing{})
		return found, nil, err
	}

	found, err = k.read(*wanted)
	if err != nil {
		return state{}, nil, err
	}
	target, problems := found.host.plan(*wanted)
	wrote, err := k.write(found, target)
	if err != nil {
		problems = append(problems, fmt.Errorf("%w; give the agent NET_ADMIN, and a kernel with policy routing", err))
	}
	if !wrote {
		return found, problems, nil
	}
	found, err = k.read(*wanted)
	return found, problems, err
}

// write adds the rules first and removes them last, since they are how the rest is found. It returns its first error.
func (k *kernel) write(found, target state) (wrote bool, _ error) {
	var results []error
	for _, r := range missing(target.rules, found.rules) {
		results = append(results, k.addRule(r))
	}
	for _, prefix := range missing(target.refused, found.refused) {
		results = append(results, k.addRefusal(prefix))
	}
	for _, prefix := range missing(found.refused, target.refused) {
		results = append(results, k.deleteRefusal(prefix))
	}
	if !slices.Equal(found.marked, target.marked) {
		results = append(results, nft.MarkVRFs(target.marked))
	}
	for _, r := range missing(found.rules, target.rules) {
		results = append(results, k.deleteRule(r))
	}
	return len(results) > 0, cmp.Or(results...)
}
