package metallb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// converter holds what the resources refer to in each other.
type converter struct {
	// namespace is MetalLB's.
	namespace string

	pools             []resource[poolSpec]
	peers             []resource[peerSpec]
	bgpAdvertisements []resource[bgpAdvertisementSpec]
	l2Advertisements  []resource[l2AdvertisementSpec]

	bfdProfiles map[string]*bfdProfile
	aliases     map[string]*alias
	// peerNames has the names of the BGPPeers that stand for each of MetalLB's.
	peerNames map[string][]string
}

// Convert returns Fairlead's resources for those in a namespace, or with none. Without a namespace, all must be in one.
// The result does not depend on the order in which they were read.
func (in *Input) Convert(namespace string) (Result, error) {
	objects := slices.DeleteFunc(slices.Clone(in.objects), func(o object) bool {
		return namespace != "" && o.namespace != "" && o.namespace != namespace
	})
	if len(objects) == 0 {
		return Result{}, in.explainEmpty(namespace)
	}
	found, err := onlyNamespace(objects)
	if err != nil {
		return Result{}, err
	}
	sources := sourcesOf(objects)
	c := &converter{
		namespace:         cmp.Or(found, namespace, defaultNamespace),
		pools:             decodeAll[poolSpec](sources, poolKind),
		peers:             decodeAll[peerSpec](sources, peerKind),
		bgpAdvertisements: decodeAll[bgpAdvertisementSpec](sources, bgpAdvertisementKind),
		l2Advertisements:  decodeAll[l2AdvertisementSpec](sources, l2AdvertisementKind),
		bfdProfiles:       convertBFDProfiles(decodeAll[bfdProfileSpec](sources, bfdProfileKind)),
		aliases:           collectAliases(decodeAll[communitySpec](sources, communityKind)),
	}
	pools := c.convertPools()
	peers := c.convertPeers()
	advertisements := c.convertAdvertisements()
	c.noteUnusedBFDProfiles()
	c.noteUnusedAliases()

	result := Result{Read: len(sources), Resources: slices.Concat(advertisements, pools, peers)}
	var errs []error
	for _, from := range sources {
		result.NotCarried = append(result.NotCarried, from.notCarried...)
		result.ToDo = append(result.ToDo, from.toDo...)
		errs = append(errs, asErrors(from.errors)...)
	}
	if len(errs) > 0 {
		return Result{}, errors.Join(errs...)
	}
	result.NotCarried = append(result.NotCarried, in.unread...)
	result.ToDo = append(result.ToDo, c.layer2Notes()...)
	return result, nil
}

func asErrors(notes []Note) []error {
	var errs []error
	for _, note := range notes {
		errs = append(errs, errors.New(note.String()))
	}
	return errs
}

func (in *Input) explainEmpty(namespace string) error {
	where := ""
	if namespace != "" {
		where = " in the namespace " + plain(namespace)
	}
	none := fmt.Sprintf("found none of MetalLB's kinds %v%s", convertedKinds, where)
	if len(in.unread) == 0 {
		none += ". MetalLB 0.12 or older has a ConfigMap instead; " + legacyRemedy
	}
	return errors.Join(append([]error{errors.New(none)}, asErrors(in.unread)...)...)
}

// onlyNamespace returns the namespace that the objects name, if any does.
func onlyNamespace(objects []object) (string, error) {
	var namespaces []string
	for _, o := range objects {
		if o.namespace != "" {
			namespaces = append(namespaces, o.namespace)
		}
	}
	namespaces = sortedSet(namespaces)
	if len(namespaces) > 1 {
		return "", fmt.Errorf("the resources are in the namespaces %s, and MetalLB reads only its own; "+
			"name that in --namespace", plainList(namespaces))
	}
	return cmp.Or(namespaces...), nil
}

// sourcesOf sorts the objects by kind and name, and takes a repeated one once.
func sourcesOf(objects []object) []*source {
	compare := func(a, b object) int {
		byKind := cmp.Compare(slices.Index(convertedKinds, a.kind), slices.Index(convertedKinds, b.kind))
		return cmp.Or(byKind, strings.Compare(a.name, b.name))
	}
	var sources []*source
	var last *source
	for _, o := range slices.SortedStableFunc(slices.Values(objects), compare) {
		switch {
		case last == nil || compare(last.object, o) != 0:
			last = &source{object: o}
			sources = append(sources, last)
		case !bytes.Equal(last.json, o.json):
			last.fail("", "%s has another of that name; give only the one that the cluster has", o.place)
		}
	}
	return sources
}

// sortedSet returns the texts in order, each once.
func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// poolSelectors returns those of all advertisements.
func (c *converter) poolSelectors() []api.LabelSelector {
	var all []api.LabelSelector
	for _, advertisement := range c.bgpAdvertisements {
		all = append(all, advertisement.spec.IPAddressPoolSelectors...)
	}
	for _, advertisement := range c.l2Advertisements {
		all = append(all, advertisement.spec.IPAddressPoolSelectors...)
	}
	return all
}
