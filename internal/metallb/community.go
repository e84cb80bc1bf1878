package metallb

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// alias is a name that a Community gives to a community.
type alias struct {
	*source
	value model.Community
	used  bool
}

const communityForms = "give two numbers up to 65535 as in 65000:7, or three as in large:65000:1:2"

func collectAliases(all []resource[communitySpec]) map[string]*alias {
	const field = "spec.communities"
	aliases := map[string]*alias{}
	for _, from := range all {
		for _, item := range from.spec.Communities {
			value, err := model.ParseCommunity(item.Value)
			if err != nil {
				from.fail(field, "%s is not a community; %s", model.Quote(item.Value), communityForms)
			}
			if other := aliases[item.Name]; other != nil && other.value != value {
				from.fail(field, "%s has another value in %s; keep one", plain(item.Name), other)
			}
			aliases[item.Name] = &alias{source: from.source, value: value}
		}
	}
	return aliases
}

// resolveCommunities replaces aliases with their values. One that is missing may stand for no-export, so it fails.
func (c *converter) resolveCommunities(from *source, texts []string) []string {
	const field = "spec.communities"
	var all []string
	for _, text := range texts {
		value, err := model.ParseCommunity(text)
		if named := c.aliases[text]; named != nil {
			named.used = true
			value = named.value
		} else if err != nil {
			from.fail(field, "%s is neither a community nor an alias in the input; import its Community too, or %s",
				model.Quote(text), communityForms)
		}
		all = append(all, formatCommunity(value))
	}
	all = sortedSet(all)
	if len(all) > model.MaxCommunities {
		from.fail(field, "give at most %d", model.MaxCommunities)
	}
	return all
}

func formatCommunity(c model.Community) string {
	if c.Large {
		return fmt.Sprintf("%d:%d:%d", c.Parts[0], c.Parts[1], c.Parts[2])
	}
	return fmt.Sprintf("%d:%d", c.Parts[0], c.Parts[1])
}

func (c *converter) noteUnusedAliases() {
	for _, name := range slices.Sorted(maps.Keys(c.aliases)) {
		if named := c.aliases[name]; !named.used {
			named.drop("spec.communities",
				"no advertisement in the input uses %s, and Fairlead has no aliases", plain(name))
		}
	}
}
