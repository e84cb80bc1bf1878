package agent

import (
	"net/netip"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// retract takes back the routes and the 200s that the plan no longer supports.
// It runs before the kernel is written, and promises nothing new.
func (a *Agent) retract(delta plan.Delta) {
	for addr := range delta.Addrs {
		if !a.routes.advertised(addr) {
			continue
		}
		if route := a.planner.Route(addr, a.applied); !route.Reason.Advertised() {
			a.setRoute(addr, route)
		}
	}
	for port := range delta.HealthPorts {
		if old := a.checks[port]; old != nil {
			next, _ := a.planner.HealthCheck(port, a.applied)
			_ = a.setCheck(port, old.Meet(next)) // only opening a port can fail
		}
	}
}

// publish tells routers, load balancers and the Services' owners how things stand after a pass.
func (a *Agent) publish(delta plan.Delta) {
	for addr := range delta.Addrs {
		route := a.planner.Route(addr, a.applied)
		a.setRoute(addr, route)
		a.report(subject{addr: addr}, route.Problems)
	}
	for port := range delta.HealthPorts {
		a.publishHealth(port)
	}
	a.reportObjects(delta)
}

func (a *Agent) reportObjects(delta plan.Delta) {
	for name := range delta.Services {
		a.report(subject{service: name}, a.planner.Problems(name))
	}
	for key := range delta.Frontends {
		a.report(subject{frontend: key}, append(a.planner.Conflicts(key), a.writeProblems(key)...))
	}
}

func (a *Agent) setRoute(addr netip.Addr, route plan.Route) {
	was, message := a.routes.advertised(addr), "Advertising a VIP"
	if a.routes.set(addr, route); route.Reason.Advertised() {
		a.Routers.Advertise(addr, route.Attributes)
	} else if was {
		a.Routers.Withdraw(addr)
		message = "Withdrawing a VIP"
	}
	if route.Reason.Advertised() != was && len(a.sessions.wanted) > 0 {
		level := zap.InfoLevel
		if !a.passed {
			level = zap.DebugLevel // the first pass has every route
		}
		a.Log.Log(level, message, zap.Stringer("vip", addr), zap.Stringer("reason", route.Reason))
	}
}

func (a *Agent) publishHealth(port uint16) {
	check, problems := a.planner.HealthCheck(port, a.applied)
	delete(a.unbound, port)
	if err := a.setCheck(port, check); err != nil {
		a.unbound[port] = true
		problems = append(problems, check.Service.Problem(model.Issuef(model.HealthPortFailed,
			"node %s cannot open health check port %d and keeps trying: %v; stop the program that holds the port",
			a.config.Plan.NodeName, port, err)))
	}
	a.report(subject{healthPort: port}, problems)
}

func (a *Agent) setCheck(port uint16, check *plan.HealthCheck) error {
	err := a.HealthPorts.Set(port, check)
	if a.checks[port] = check; check == nil || err != nil {
		delete(a.checks, port)
	}
	return err
}
