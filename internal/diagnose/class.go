package diagnose

import "github.com/fairlead-lb/fairlead/internal/model"

// IsAnothersClass reports whether a Service names the class of another controller. One that names none does not.
func IsAnothersClass(class model.LoadBalancerClass) bool {
	return class != "" && class != model.OtherClass && !class.Allocated() && !class.Mistyped()
}

// ForClass returns what a finding on a load balancer IP means for a Service of the class. If that is another
// controller's and no peer is set up for the address, then that controller is meant to bring the traffic.
func (f Finding) ForClass(class model.LoadBalancerClass) Finding {
	noPeerIsForIt := f.Reason == NoPeer || f.Reason == OutsidePrefixes || f.Reason == NotCarried
	if noPeerIsForIt && IsAnothersClass(class) {
		return notRequested("its class is another controller's, and no BGP peer is set up for its address").Finding
	}
	return f
}
