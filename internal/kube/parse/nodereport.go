package parse

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// NodeReport returns nil for one that cannot be read, so that its node counts as one that does not report.
func NodeReport(in *unstructured.Unstructured) *model.NodeReport {
	var object api.NodeReport
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(in.Object, &object); err != nil {
		return nil
	}
	state, err := nodeState(object.Report)
	if err != nil {
		return nil
	}
	out := &model.NodeReport{
		Node:      object.Name,
		ValidFor:  time.Duration(object.Report.ValidSeconds) * time.Second,
		NodeState: state,
	}
	// The API server stamps each write here, so a node's wrong clock makes it neither dead nor immortal.
	for _, entry := range object.ManagedFields {
		if entry.Manager == api.ReportManager && entry.Time != nil {
			out.Written = entry.Time.UTC()
		}
	}
	return out
}

func nodeState(in api.Report) (model.NodeState, error) {
	out := model.NodeState{
		Version:           in.Version,
		SpeakerOnly:       in.SpeakerOnly,
		OutOfSync:         in.OutOfSync,
		Withholding:       in.Withholding,
		Drained:           in.Drained,
		OmittedVIPs:       in.OmittedVIPs,
		ClosedHealthPorts: reportedPorts(in.HealthPorts.Closed),
		ProblemCount:      in.ProblemCount,
	}
	out.PassingHealthPorts[model.IPv4] = reportedPorts(in.HealthPorts.IPv4)
	out.PassingHealthPorts[model.IPv6] = reportedPorts(in.HealthPorts.IPv6)
	for _, item := range in.Sessions {
		session, err := reportedSession(item)
		if err != nil {
			return out, err
		}
		out.Sessions = append(out.Sessions, session)
	}
	blocks := 0
	for _, item := range in.VIPs {
		group, err := vipGroup(item)
		if err != nil {
			return out, err
		}
		blocks += max(1, len(group.Addrs))
		if blocks > model.MaxReportedBlocks {
			return out, errors.New("it has more VIPs than an agent reports")
		}
		out.VIPs = append(out.VIPs, group)
	}
	for _, p := range in.Problems {
		name := model.NamespacedName{Namespace: p.Namespace, Name: p.Name}
		out.Problems = append(out.Problems, model.Problem{
			Object: model.Object{Kind: model.ObjectKind(p.Kind), Name: name},
			Issue:  model.Issue{Reason: model.EventReason(p.Reason), Message: p.Message},
		})
	}
	return out, nil
}

func reportedPorts(numbers []int) []uint16 {
	var ports []uint16
	for _, number := range numbers {
		ports = append(ports, uint16(number))
	}
	return ports
}

func reportedSession(in api.Session) (model.ReportedSession, error) {
	router, err := netip.ParseAddr(in.Router)
	out := model.ReportedSession{
		Peer:        in.Peer,
		Generation:  in.Generation,
		ChangeWaits: in.ChangeWaits,
		Router:      router,
		ASN:         uint32(in.ASN),
		BFD:         in.BFD,
		Error:       in.Error,
	}
	if in.Established != nil {
		out.Up = true
		out.Since = in.Established.UTC()
	}
	for _, family := range model.Families {
		out.Offered[family] = slices.Contains(in.Offered, family.String())
		out.Declined[family] = slices.Contains(in.Declined, family.String())
	}
	return out, err
}

func vipGroup(in api.VIPGroup) (model.VIPGroup, error) {
	out := model.VIPGroup{Outcome: model.Outcome{Code: model.RouteCode(in.Code), Layer2: in.Layer2}}
	for _, text := range in.Routers {
		router, err := netip.ParseAddr(text)
		if err != nil {
			return out, err
		}
		out.Routers = append(out.Routers, router)
	}
	var err error
	out.Addrs, err = model.ParseAddrSet(in.Addresses)
	return out, err
}
