package model

// Readiness ranks an endpoint's conditions.
type Readiness uint8

// The ranks, the lowest first.
const (
	NotServing Readiness = iota
	ServingOnly
	Ready
)

// Readiness ranks an endpoint under the override.
func (o ReadinessOverride) Readiness(e EndpointState) Readiness {
	switch {
	case o == TolerateUnready, e.Ready && (e.Serving || o != RequireServing):
		return Ready
	case e.Serving:
		return ServingOnly
	}
	return NotServing
}

// MaxReadiness is the highest rank among some endpoints: on any node, and on this one.
type MaxReadiness struct{ Anywhere, Here Readiness }

// Max returns that of both sets of endpoints together.
func (m MaxReadiness) Max(other MaxReadiness) MaxReadiness {
	return MaxReadiness{Anywhere: max(m.Anywhere, other.Anywhere), Here: max(m.Here, other.Here)}
}
