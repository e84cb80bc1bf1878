package model

import "testing"

func TestCommunityPatternMatchesItsOwnAndNoOthers(t *testing.T) {
	for pattern, communities := range map[string]struct{ in, out []string }{
		"65000:7":         {[]string{"65000:7"}, []string{"65000:8", "65001:7", "65000:7:0"}},
		"65000 : *":       {[]string{"65000:0", "65000:65535"}, []string{"65001:0", "65000:0:0", "blackhole"}},
		"65000:100-199":   {[]string{"65000:100", "65000:199"}, []string{"65000:99", "65000:200"}},
		"Large:65000:*:*": {[]string{"65000:4294967295:0"}, []string{"65000:1", "65001:1:1"}},
		"*:666":           {[]string{"blackhole", "1:666"}, []string{"1:667"}},
		"NO_EXPORT":       {[]string{"no-export", "65535:65281"}, []string{"no-advertise"}},
	} {
		parsed, err := ParseCommunityPattern(pattern)
		if err != nil {
			t.Fatalf("%q: %v", pattern, err)
		}
		for want, texts := range map[bool][]string{true: communities.in, false: communities.out} {
			for _, text := range texts {
				community, err := ParseCommunity(text)
				if err != nil || parsed.Matches(community) != want {
					t.Errorf("%q on %s: want %t (%v)", pattern, text, want, err)
				}
			}
		}
	}
}

func TestBadCommunityPatternsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "*", "65000", "65000:", "65536:*", "65000:1*", "65000:9-1", "65000:1-", "65000:1-65536", "1:2:3:*",
		"blackhole-blackhole",
	} {
		if pattern, err := ParseCommunityPattern(text); err == nil {
			t.Errorf("%q gives %v", text, pattern)
		}
	}
}

func FuzzCommunityPattern(f *testing.F) {
	f.Add("65000:*")
	f.Add("large:1:2-3:*")
	f.Fuzz(func(t *testing.T, text string) {
		pattern, err := ParseCommunityPattern(text)
		if err == nil && (!pattern.Matches(pattern.First) || !pattern.Matches(pattern.Last)) {
			t.Errorf("%q gives %v, which lacks its own ends", text, pattern)
		}
	})
}
