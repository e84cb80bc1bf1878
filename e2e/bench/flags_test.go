package main

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

func TestFlagsThatAModeReadsAreAccepted(t *testing.T) {
	for _, flags := range []string{
		"",
		"native repeats services",
		"native once services",
		"audit beside limit repeats samples sizes withdrawals",
		"connections hand-back repeats",
		"layer2 repeats vips",
	} {
		if err := checkAllAreRead(strings.Fields(flags)); err != nil {
			t.Errorf("%q: %v", flags, err)
		}
	}
}

func TestAFlagCountsEvenWithItsDefaultValue(t *testing.T) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Bool("audit", true, "")
	flags.Bool("layer2", false, "")
	flags.Int("repeats", 3, "")
	flags.Int("vips", 1000, "")
	if err := flags.Parse([]string{"-audit", "-layer2=false", "-vips", "1000"}); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, []string{"audit", "vips"}, givenFlags(flags))
}

func TestAFlagThatWouldBeIgnoredIsRefused(t *testing.T) {
	for flags, ignored := range map[string]string{
		"native sizes":          "-sizes",
		"hand-back withdrawals": "-hand-back",
		"once repeats":          "-repeats",
		"services withdrawals":  "-services",
		"connections layer2":    "-connections",
	} {
		expect.Says(t, fmt.Sprint(checkAllAreRead(strings.Fields(flags))), ignored+" has no effect")
	}
}
