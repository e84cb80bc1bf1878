package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func (f *Flags) registerLimits(set *pflag.FlagSet) {
	limits := &f.config.Parser.Limits
	set.Var(allowlist(&limits.Communities, "patterns", model.ParseCommunityPattern), "service-communities",
		"the communities that a Service's annotation may set, as in no-export,65000:*,65001:100-199; or all, or none")
	attributes := oneOf(model.LocalPreferenceAttribute, model.MEDAttribute, model.PrependAttribute)
	set.Var(allowlist(&limits.Attributes, "names", attributes), "service-attributes",
		"the other attributes that a Service's annotations may set: local-preference, med, as-path-prepend; "+
			"or all, or none")
	set.Var(allowlist(&limits.Classes, "classes", parseClass), "advertise-classes",
		"the loadBalancerClasses whose load balancer IPs are announced, "+
			"with unset for the Services that name none; or all, or none")
}

// allowlist is a list whose default is the word all. The word none, or an empty text, allows nothing.
func allowlist[T comparable](into *model.Allowlist[T], kind string, parse func(string) (T, error)) pflag.Value {
	var words []string
	collect := list(&words, kind, func(word string) (string, error) { return word, nil })
	return &value{kind: kind, text: "all", set: func(text string) error {
		if err := collect.Set(text); err != nil {
			return err
		}
		parsed, err := parseAllowlist(words, parse)
		*into = parsed
		return err
	}}
}

func parseAllowlist[T comparable](words []string, parse func(string) (T, error)) (model.Allowlist[T], error) {
	allowed := model.Allowlist[T]{Limited: true}
	for _, word := range words {
		isAll := strings.EqualFold(word, "all")
		if isAll || strings.EqualFold(word, "none") {
			if len(words) > 1 {
				return allowed, errors.New("give all or none alone, or else a list")
			}
			return model.Allowlist[T]{Limited: !isAll}, nil
		}
		item, err := parse(word)
		if err != nil {
			return allowed, fmt.Errorf("%q: %w", word, err)
		}
		allowed.Items = append(allowed.Items, item)
	}
	return allowed, nil
}

// parseClass keeps the case of a class, in which the API server tells one from another.
func parseClass(text string) (string, error) {
	if strings.EqualFold(text, model.UnsetClass) {
		return model.UnsetClass, nil
	}
	if len(validation.IsQualifiedName(text)) > 0 {
		return "", errors.New("give a class such as fairlead.io/bgp, or unset")
	}
	return text, nil
}
