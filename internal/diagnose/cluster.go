// Package diagnose sums up the nodes' reports. It says whether a Service is announced and a BGPPeer's sessions
// are up, and if not, names the cause and the remedy.
//
// It is pure. The allocator makes conditions of its findings, and the command line prints them, so both agree.
package diagnose

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Cluster is the sum of the reports that count. It belongs to one goroutine.
type Cluster struct {
	model.ReportedCluster
	// Current are the reports that count, and Expired those that are too old, by their nodes' names.
	Current, Expired []*model.NodeReport
	// Silent names the Nodes that have no report that counts, in order.
	Silent []string

	// blocks are summed when they are first asked for, so that addresses which no Service has cost nothing.
	blocks map[netip.Addr]*vipBlock
}

// vipBlock has the addresses of one block of a [model.AddrSet], so that summing needs no hash for each.
type vipBlock [256]*VIP

// VIP is what the nodes do with one address.
type VIP struct {
	// Advertising counts the nodes that advertise it.
	Advertising int
	// Withholding has the others, by their codes.
	Withholding []Withholding
}

// Withholding is the nodes that withhold a VIP for one reason.
type Withholding struct {
	Code  model.RouteCode
	Nodes int
	// First is the report of the first of them, by name.
	First *model.NodeReport
}

// Sum leaves out the reports that are too old, and those whose Node has gone.
func Sum(reported model.ReportedCluster) *Cluster {
	c := &Cluster{ReportedCluster: reported, blocks: map[netip.Addr]*vipBlock{}}
	for _, node := range slices.Sorted(maps.Keys(reported.Nodes)) {
		report := reported.Reports[node]
		if report != nil && report.Current(reported.Now) {
			c.Current = append(c.Current, report)
			continue
		}
		c.Silent = append(c.Silent, node)
		if report != nil {
			c.Expired = append(c.Expired, report)
		}
	}
	return c
}

func (c *Cluster) sumBlock(first netip.Addr) *vipBlock {
	var block vipBlock
	for _, report := range c.Current {
		for _, group := range report.VIPs {
			if bitmap, found := group.Addrs[first]; found {
				block.add(bitmap, group.Outcome, report)
			}
		}
	}
	return &block
}

func (b *vipBlock) add(bitmap model.AddrBitmap, outcome model.Outcome, report *model.NodeReport) {
	advertised := outcome.Advertised()
	for offset := range bitmap.Offsets() {
		if b[offset] == nil {
			b[offset] = &VIP{}
		}
		if advertised {
			b[offset].Advertising++
		} else {
			b[offset].addWithholding(outcome.Code, report)
		}
	}
}

// Reported is false for an address that no report names.
func (v VIP) Reported() bool { return v.Advertising > 0 || len(v.Withholding) > 0 }

func (v *VIP) addWithholding(code model.RouteCode, report *model.NodeReport) {
	for i := range v.Withholding {
		if v.Withholding[i].Code == code {
			v.Withholding[i].Nodes++
			return
		}
	}
	v.Withholding = append(v.Withholding, Withholding{Code: code, Nodes: 1, First: report})
}

// VIP returns the zero value for an address that no report names.
func (c *Cluster) VIP(addr netip.Addr) VIP {
	first, offset := model.SplitAddr(addr)
	block := c.blocks[first]
	if block == nil {
		block = c.sumBlock(first)
		c.blocks[first] = block
	}
	if block[offset] == nil {
		return VIP{}
	}
	return *block[offset]
}
