// Package dataplanetest has a stateful kernel in memory, and all that the dataplane assumes
// of a kernel as one suite of tests. That runs on the real kernel too, so the fake can be trusted.
package dataplanetest

import (
	"maps"
	"net/netip"
	"syscall"

	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/linux/conntrack"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/linux/localroute"
	"github.com/fairlead-lb/fairlead/internal/linux/nft"
	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// State is all that a Kernel holds. A test may change it, as a person on the node could.
type State struct {
	Table   *Table // nil when there is none
	Routes  map[netip.Addr]netip.Addr
	Servers map[model.FrontendKey]*Server
	Records map[model.FrontendKey]bool
	// Sysctls has those that differ from 1.
	Sysctls   map[string]int
	ColdStart bool // the marker is there
}

// Table is the nftables table.
type Table struct {
	Settings nft.Settings
	Elements map[nft.Element]bool
}

// Server is a virtual server with its real servers.
type Server struct {
	ipvs.VirtualServer
	Reals map[netip.AddrPort]ipvs.RealServer
}

// Part names the thing that a write goes to.
type Part string

// The parts of a kernel.
const (
	Rules   Part = "rules"
	Routes  Part = "routes"
	Servers Part = "servers"
	Records Part = "records"
	Sysctls Part = "sysctls"
)

// Write describes one write.
type Write struct {
	Part Part
	Addr netip.Addr // not valid for Rules and Sysctls
}

// Kernel is one network namespace. It is not safe for concurrent use.
type Kernel struct {
	State
	// Intercept, if set, stands before every write. It may leave do uncalled, or fail after calling it.
	Intercept func(w Write, do func() error) error
	// Writes lists every write that was tried.
	Writes []Write
	// Flows are the conntrack entries that a test has made. A sweep deletes the stale ones at once.
	Flows map[conntrack.Flow]bool
	// Swept lists every request to delete flows.
	Swept []conntrack.Stale
	// Spared lists every request to spare backends' flows.
	Spared []Spared
	// RealServersRead counts those that reads have returned.
	RealServersRead int
	// Unloadable are the schedulers that have no module.
	Unloadable map[model.Scheduler]bool
}

// NewKernel returns an empty Kernel.
func NewKernel() *Kernel {
	return &Kernel{State: State{
		Routes:  map[netip.Addr]netip.Addr{},
		Servers: map[model.FrontendKey]*Server{},
		Records: map[model.FrontendKey]bool{},
		Sysctls: map[string]int{"net.ipv4.conf.all.arp_announce": 2},
	}}
}

// Parts returns the kernel as a dataplane takes it.
func (k *Kernel) Parts() dataplane.Kernel {
	return dataplane.Kernel{
		Rules:     rules{k},
		Routes:    routes{k},
		Servers:   servers{k},
		Owned:     records{k},
		Flows:     k,
		Sysctls:   sysctls{k},
		ColdStart: marker{k},
	}
}

// Sweep implements [dataplane.Sweeper].
func (k *Kernel) Sweep(stale conntrack.Stale) {
	k.Swept = append(k.Swept, stale)
	maps.DeleteFunc(k.Flows, func(f conntrack.Flow, _ bool) bool { return stale.Includes(f) })
}

// Spared is one call of [Kernel.Spare].
type Spared struct {
	Key  model.FrontendKey
	Keep conntrack.Keep
}

// Spare records what [conntrack.Sweeper.Spare] would be told.
func (k *Kernel) Spare(key model.FrontendKey, keep conntrack.Keep) {
	k.Spared = append(k.Spared, Spared{Key: key, Keep: keep})
}

// Has reports whether the table holds an element.
func (s State) Has(e nft.Element) bool { return s.Table != nil && s.Table.Elements[e] }

func (k *Kernel) write(w Write, do func() error) error {
	k.Writes = append(k.Writes, w)
	if k.Intercept == nil {
		return do()
	}
	return k.Intercept(w, do)
}

type routes struct{ *Kernel }

func (k routes) List() (map[netip.Addr]netip.Addr, error) { return maps.Clone(k.Routes), nil }

func (k routes) Put(vip, source netip.Addr) error {
	return k.write(Write{Routes, vip}, func() error {
		if source == unusableSources[model.FamilyOf(vip)] {
			return syscall.EINVAL
		}
		k.Routes[vip] = source
		return nil
	})
}

func (k routes) PutAll(all []localroute.Route) (results []error) {
	for _, route := range all {
		results = append(results, k.Put(route.VIP, route.Source))
	}
	return results
}

func (k routes) Delete(vip netip.Addr) error {
	return k.write(Write{Routes, vip}, func() error {
		delete(k.Routes, vip)
		return nil
	})
}

func (k routes) Local(vip netip.Addr) (bool, error) {
	_, local := k.Routes[vip]
	return local, nil
}

type records struct{ *Kernel }

func (k records) List() ([]model.FrontendKey, error) {
	var keys []model.FrontendKey
	for key := range k.Records {
		keys = append(keys, key)
	}
	return keys, nil
}

func (k records) Record(key model.FrontendKey) error {
	return k.write(Write{Records, key.Addr()}, func() error {
		k.Records[key] = true
		return nil
	})
}

func (k records) Erase(key model.FrontendKey) error {
	return k.write(Write{Records, key.Addr()}, func() error {
		delete(k.Records, key)
		return nil
	})
}

type sysctls struct{ *Kernel }

func (k sysctls) Get(name string) (int, error) {
	if value, differs := k.Sysctls[name]; differs {
		return value, nil
	}
	return 1, nil
}

func (k sysctls) Ensure(settings []sysctl.Setting) error {
	return k.write(Write{Part: Sysctls}, func() error {
		for _, setting := range settings {
			k.Sysctls[setting.Name] = setting.Value
		}
		return nil
	})
}

type marker struct{ *Kernel }

func (k marker) Exists() (bool, error) { return k.ColdStart, nil }

func (k marker) Set(present bool) error {
	k.ColdStart = present
	return nil
}
