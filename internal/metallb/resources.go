package metallb

import (
	"encoding/json"

	"github.com/fairlead-lb/fairlead/internal/api"
)

const (
	group            = "metallb.io"
	defaultNamespace = "metallb-system"
)

// kind is the kind of an object.
type kind string

// MetalLB's kinds that are converted.
const (
	poolKind             kind = "IPAddressPool"
	peerKind             kind = "BGPPeer"
	bgpAdvertisementKind kind = "BGPAdvertisement"
	l2AdvertisementKind  kind = "L2Advertisement"
	bfdProfileKind       kind = "BFDProfile"
	communityKind        kind = "Community"
)

var convertedKinds = []kind{
	poolKind, peerKind, bgpAdvertisementKind, l2AdvertisementKind, bfdProfileKind, communityKind,
}

// The specs below list each field that is either carried over or has a note of its own. Any other is named as unknown.

type poolSpec struct {
	Addresses         []string           `json:"addresses"`
	AutoAssign        *bool              `json:"autoAssign"`
	AvoidBuggyIPs     bool               `json:"avoidBuggyIPs"`
	ServiceAllocation *serviceAllocation `json:"serviceAllocation"`
}

type serviceAllocation struct {
	Priority           int64               `json:"priority"`
	Namespaces         []string            `json:"namespaces"`
	NamespaceSelectors []api.LabelSelector `json:"namespaceSelectors"`
	ServiceSelectors   []api.LabelSelector `json:"serviceSelectors"`
}

// peerSpec is that of v1beta2, which has all the fields of v1beta1.
type peerSpec struct {
	MyASN                  uint32              `json:"myASN"`
	LocalASN               uint32              `json:"localASN"`
	PeerASN                uint32              `json:"peerASN"`
	DynamicASN             string              `json:"dynamicASN"`
	PeerAddress            string              `json:"peerAddress"`
	Interface              string              `json:"interface"`
	PeerPort               uint16              `json:"peerPort"`
	SourceAddress          string              `json:"sourceAddress"`
	RouterID               string              `json:"routerID"`
	VRF                    string              `json:"vrf"`
	HoldTime               string              `json:"holdTime"`
	KeepaliveTime          string              `json:"keepaliveTime"`
	ConnectTime            string              `json:"connectTime"`
	NodeSelectors          []api.LabelSelector `json:"nodeSelectors"`
	Password               given               `json:"password"`
	PasswordSecret         secretReference     `json:"passwordSecret"`
	BFDProfile             string              `json:"bfdProfile"`
	EnableGracefulRestart  bool                `json:"enableGracefulRestart"`
	EBGPMultiHop           bool                `json:"ebgpMultiHop"`
	DisableMP              bool                `json:"disableMP"`
	DualStackAddressFamily *bool               `json:"dualStackAddressFamily"`
}

type secretReference struct {
	Name string `json:"name"`
	// Namespace counts only where MetalLB passes the reference on to FRR-K8s.
	Namespace string `json:"namespace"`
}

// given says whether a field has a value, and forgets the value.
type given bool

func (g *given) UnmarshalJSON(value []byte) error {
	*g = string(value) != "null" && string(value) != `""`
	return nil
}

// advertisementScope is what both kinds of advertisement select.
type advertisementScope struct {
	IPAddressPools         []string            `json:"ipAddressPools"`
	IPAddressPoolSelectors []api.LabelSelector `json:"ipAddressPoolSelectors"`
	NodeSelectors          []api.LabelSelector `json:"nodeSelectors"`
	ServiceSelectors       []api.LabelSelector `json:"serviceSelectors"`
}

type bgpAdvertisementSpec struct {
	advertisementScope

	Peers               []string `json:"peers"`
	Communities         []string `json:"communities"`
	LocalPref           uint32   `json:"localPref"`
	AggregationLength   *int     `json:"aggregationLength"`
	AggregationLengthV6 *int     `json:"aggregationLengthV6"`
	ASPathPrepend       uint8    `json:"asPathPrepend"`
}

type l2AdvertisementSpec struct {
	advertisementScope

	Interfaces             []string          `json:"interfaces"`
	PreferredNodeSelectors []json.RawMessage `json:"preferredNodeSelectors"`
}

// bfdProfileSpec has its intervals in milliseconds.
type bfdProfileSpec struct {
	ReceiveInterval  *uint32 `json:"receiveInterval"`
	TransmitInterval *uint32 `json:"transmitInterval"`
	DetectMultiplier *uint8  `json:"detectMultiplier"`
	EchoMode         bool    `json:"echoMode"`
	EchoInterval     *uint32 `json:"echoInterval"`
	PassiveMode      bool    `json:"passiveMode"`
	MinimumTTL       *uint8  `json:"minimumTtl"`
}

type communitySpec struct {
	Communities []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"communities"`
}
