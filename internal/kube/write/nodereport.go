package write

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// ReportWriter writes an agent's NodeReport.
type ReportWriter struct{ client *client.Client }

// NewReportWriter returns a ReportWriter.
func NewReportWriter(c *client.Client) ReportWriter { return ReportWriter{client: c} }

// WriteReport creates or replaces a node's report, in one request.
// Its error wraps [model.ErrRefused] if the CRD or the right is missing.
func (w ReportWriter) WriteReport(
	ctx context.Context, node model.Object, state model.NodeState, validFor time.Duration,
) error {
	body, err := json.Marshal(nodeReport(node, state, validFor))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	reports := w.client.Custom.Resource(api.GroupVersion.WithResource(api.NodeReports))
	options := metav1.PatchOptions{FieldManager: api.ReportManager, Force: new(true)}
	_, err = reports.Patch(ctx, node.Name.Name, types.ApplyPatchType, body, options)
	return classifyCreation(err)
}

func nodeReport(node model.Object, state model.NodeState, validFor time.Duration) api.NodeReport {
	// With this owner, the report goes when the Node does.
	owner := metav1.OwnerReference{
		APIVersion: "v1",
		Kind:       string(model.NodeObject),
		Name:       node.Name.Name,
		UID:        types.UID(node.UID),
	}
	report := api.Report{
		RenewTime:    metav1.Now(),
		ValidSeconds: int(validFor.Seconds()),
		Version:      state.Version,
		SpeakerOnly:  state.SpeakerOnly,
		OutOfSync:    state.OutOfSync,
		Withholding:  state.Withholding,
		Drained:      state.Drained,
		OmittedVIPs:  state.OmittedVIPs,
		HealthPorts: api.HealthPorts{
			IPv4:   portNumbers(state.PassingHealthPorts[model.IPv4]),
			IPv6:   portNumbers(state.PassingHealthPorts[model.IPv6]),
			Closed: portNumbers(state.ClosedHealthPorts),
		},
		ProblemCount: state.ProblemCount,
	}
	for _, session := range state.Sessions {
		report.Sessions = append(report.Sessions, reportedSession(session))
	}
	for _, group := range state.VIPs {
		report.VIPs = append(report.VIPs, vipGroup(group))
	}
	for _, p := range state.Problems {
		report.Problems = append(report.Problems, api.Problem{
			Kind:      string(p.Object.Kind),
			Namespace: p.Object.Name.Namespace,
			Name:      p.Object.Name.Name,
			Reason:    string(p.Reason),
			Message:   p.Message,
		})
	}
	return api.NodeReport{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: "NodeReport"},
		ObjectMeta: metav1.ObjectMeta{Name: node.Name.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Report:     report,
	}
}

func portNumbers(ports []uint16) []int {
	var numbers []int
	for _, port := range ports {
		numbers = append(numbers, int(port))
	}
	return numbers
}

func reportedSession(in model.ReportedSession) api.Session {
	out := api.Session{
		Peer:        in.Peer,
		Generation:  in.Generation,
		ChangeWaits: in.ChangeWaits,
		Router:      in.Router.String(),
		ASN:         int64(in.ASN),
		BFD:         in.BFD,
		Error:       in.Error,
	}
	if in.Up {
		out.Established = new(metav1.NewTime(in.Since))
	}
	for _, family := range model.Families {
		if in.Offered[family] {
			out.Offered = append(out.Offered, family.String())
		}
		if in.Declined[family] {
			out.Declined = append(out.Declined, family.String())
		}
	}
	return out
}

func vipGroup(in model.VIPGroup) api.VIPGroup {
	out := api.VIPGroup{Code: string(in.Code), Layer2: in.Layer2, Addresses: in.Addrs.Texts()}
	for _, router := range in.Routers {
		out.Routers = append(out.Routers, router.String())
	}
	return out
}
