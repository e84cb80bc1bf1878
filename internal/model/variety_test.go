package model_test

import (
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestAFloodOfOneKindHidesNoOther(t *testing.T) {
	items := strings.Fields("a1 a2 a3 a4 b1 b2 c1")
	got := model.OneOfEachFirst(items, func(item string) byte { return item[0] })
	expect.Equal(t, "a1 b1 c1 a2 b2 a3 a4", strings.Join(got, " "))
}
