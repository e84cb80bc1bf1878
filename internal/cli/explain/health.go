package explain

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// healthSurvey sorts the nodes that have a part by what a load balancer's probe finds there.
type healthSurvey struct{ passing, closed, drained, failing, otherProxies []string }

func (s healthSurvey) undoDrain() string {
	if len(s.drained) == 0 {
		return ""
	}
	return diagnose.UndoDrain(s.drained[0])
}

func (w *walk) surveyHealth(port uint16) healthSurvey {
	var s healthSurvey
	reports, _ := w.candidates()
	for _, r := range reports {
		switch {
		case r.SpeakerOnly:
			s.otherProxies = append(s.otherProxies, r.Node)
		case slices.Contains(r.ClosedHealthPorts, port):
			s.closed = append(s.closed, r.Node)
		case r.Drained:
			s.drained = append(s.drained, r.Node)
		case slices.Contains(r.PassingHealthPorts[w.family], port):
			s.passing = append(s.passing, r.Node)
		default:
			s.failing = append(s.failing, r.Node)
		}
	}
	return s
}

func (w *walk) healthStep() Step {
	port := w.service.Proxied.HealthPort
	switch {
	case w.kind == model.ClusterIP, port == 0 && !w.byHealthPort():
		return step(NotNeeded, "no load balancer probes it")
	case port == 0:
		return w.healthzStep()
	}
	s := w.surveyHealth(port)
	dead := len(s.passing)+len(s.otherProxies) == 0
	state := Degraded
	if dead && w.byHealthPort() {
		state = Broken
	}
	switch {
	case len(s.closed) > 0:
		cause := fmt.Sprintf("port %d cannot be opened on %s", port, report.Some(s.closed))
		return fault(state, HealthPortFailed, cause, "stop the program that has the port there")
	case dead && len(s.failing) == 0:
		return fault(state, diagnose.NodesDrained,
			fmt.Sprintf("port %d says 503 on %s, for a drain or a shutdown", port, report.Some(s.drained)),
			s.undoDrain())
	case dead && w.endpoints.count(model.Ready) == 0:
		return fault(state, diagnose.NoEndpoints,
			fmt.Sprintf("port %d says 200 on no node, as no endpoint is Ready", port), w.seePods())
	case dead:
		return fault(state, HealthPortFailed, fmt.Sprintf("port %d says 503 on %s", port, report.Some(s.failing)),
			`run "fairlead explain" in the agent's Pod there`)
	case len(s.passing) == 0:
		return step(NotChecked, "port %d is the other proxy's; \"check\" probes it", port)
	}
	return step(OK, "port %d says 200 on %s", port, report.Some(s.passing))
}

// healthzStep is for a Service whose load balancer probes the proxy itself. Of that, a report shows only a drain.
func (w *walk) healthzStep() Step {
	s := w.surveyHealth(0)
	if len(s.failing)+len(s.otherProxies) == 0 {
		cause := fmt.Sprintf("/healthz says 503 on %s, for a drain or a shutdown", report.Some(s.drained))
		return fault(Broken, diagnose.NodesDrained, cause, s.undoDrain())
	}
	return step(NotChecked, `a load balancer probes the proxy's /healthz, and so does "check"`)
}
