package main

import (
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
