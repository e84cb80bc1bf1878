package model

// Readiness ranks an endpoint's conditions.
type Readiness uint8

const (
	NotServing Readiness = iota
	ServingOnly
	Ready
)

func (t ReadinessOverride) Readiness(e *Endpoint) Readiness {
	switch {
	case t == TolerateUnready, e.Ready && (e.Serving || t != RequireServing):
		return Ready
	case e.Serving:
		return ServingOnly
	}
	return NotServing
}

// MaxReadiness is how ready the readiest of some endpoints is.
type MaxReadiness struct{ Anywhere, Here Readiness }

func (b MaxReadiness) Max(other MaxReadiness) MaxReadiness {
	return MaxReadiness{max(b.Anywhere, other.Anywhere), max(b.Here, other.Here)}
}
