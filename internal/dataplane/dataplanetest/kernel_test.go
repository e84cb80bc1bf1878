package dataplanetest_test

import (
	"testing"

	"github.com/fairlead-lb/fairlead/internal/dataplane/dataplanetest"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestKeepsTheContract(t *testing.T) {
	kernel := dataplanetest.NewKernel()
	kernel.Unloadable = map[model.Scheduler]bool{dataplanetest.NoSuchScheduler: true}
	dataplanetest.RunContract(t, kernel.Parts())
}
