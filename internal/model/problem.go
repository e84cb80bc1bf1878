package model

import "fmt"

// EventReason is the kind of an issue. It becomes the reason of an Event.
type EventReason string

// The kinds of issue.
const (
	InvalidService       EventReason = "InvalidService"
	InvalidEndpointSlice EventReason = "InvalidEndpointSlice"
	InvalidNode          EventReason = "InvalidNode"
	UnknownLabel         EventReason = "UnknownLabel"
	InvalidPeer          EventReason = "InvalidPeer"
	InvalidAdvertisement EventReason = "InvalidAdvertisement"
	NotAnnounced         EventReason = "NotAnnounced"
	NoPeer               EventReason = "NoPeer"
	RoutingFailed        EventReason = "RoutingFailed"
	HostMisconfigured    EventReason = "HostMisconfigured"
	AddressRefused       EventReason = "AddressRefused"
	PortConflict         EventReason = "PortConflict"
	SharedAddressSplit   EventReason = "SharedAddressSplit"
	SchedulerUnavailable EventReason = "SchedulerUnavailable"
	ProgrammingFailed    EventReason = "ProgrammingFailed"
	HealthPortFailed     EventReason = "HealthPortFailed"
	SessionFailed        EventReason = "SessionFailed"
	AnnotationIgnored    EventReason = "AnnotationIgnored"
	AgentMisconfigured   EventReason = "AgentMisconfigured"
	Layer2Failed         EventReason = "Layer2Failed"
	OtherProxyUnhealthy  EventReason = "OtherProxyUnhealthy"
	HandBackFailed       EventReason = "HandBackFailed"

	UnknownClass       EventReason = "UnknownClass"
	InvalidPool        EventReason = "InvalidPool"
	PoolOverlap        EventReason = "PoolOverlap"
	PoolExhausted      EventReason = "PoolExhausted"
	NoPool             EventReason = "NoAddressSource"
	AddressTaken       EventReason = "AddressTaken"
	AddressOutsidePool EventReason = "AddressOutsidePool"
	StatusRefused      EventReason = "StatusRefused"
)

// Issue says what is wrong, in which field, and how to put it right.
type Issue struct {
	Reason  EventReason
	Message string
}

// Issuef makes an Issue with a formatted message.
func Issuef(reason EventReason, format string, args ...any) Issue {
	return Issue{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ObjectKind is the kind of an API object.
type ObjectKind string

// The kinds of object that can have a problem.
const (
	ServiceObject ObjectKind = "Service"
	NodeObject    ObjectKind = "Node"
	PeerObject    ObjectKind = "BGPPeer"
	PoolObject    ObjectKind = "AddressPool"

	AdvertisementObject ObjectKind = "Advertisement"
)

// Object identifies an API object.
type Object struct {
	Kind ObjectKind
	Name NamespacedName
	UID  string
}

func (o Object) String() string {
	if o.Name.Namespace == "" {
		return string(o.Kind) + " " + o.Name.Name
	}
	return string(o.Kind) + " " + o.Name.String()
}

// Problem is an issue together with the object whose owner should hear of it.
type Problem struct {
	Object Object
	Issue
}

// Problems attributes issues to the object.
func (o Object) Problems(issues ...Issue) []Problem {
	var problems []Problem
	for _, issue := range issues {
		problems = append(problems, Problem{o, issue})
	}
	return problems
}

// Object identifies the Service.
func (s *Service) Object() Object { return Object{ServiceObject, s.Name, s.UID} }

// Problem attributes an issue to the Service.
func (s *Service) Problem(issue Issue) Problem { return Problem{s.Object(), issue} }

// Object identifies the Node.
func (n *Node) Object() Object { return Object{NodeObject, NamespacedName{Name: n.Name}, n.UID} }
