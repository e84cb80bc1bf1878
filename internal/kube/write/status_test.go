package write

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Another controller may have written a host name or an ipMode beside the address.
func TestRecordAloneLeavesTheIngressAsItIs(t *testing.T) {
	held := []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	write := model.StatusWrite{
		Service: &model.AllocatorService{Class: model.PoolClass, StatusIPs: held},
		Addrs:   held,
		Record:  model.AllocationRecord{Pool: model.Some("public")},
	}
	patch := func() string {
		text, err := json.Marshal(patchFor(write))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	expect.Says(t, patch(), `"reason":"PoolNamed","message":"public"`)
	expect.Alike(t, false, strings.Contains(patch(), "ingress"))

	write.Addrs = nil
	expect.Says(t, patch(), `"ingress":null`)
}
