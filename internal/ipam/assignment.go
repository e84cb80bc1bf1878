package ipam

import "github.com/fairlead-lb/fairlead/internal/model"

// Assignment says where the present addresses of a Service are from. It returns nil for one that is not known.
func (s *State) Assignment(service model.Object, issues []model.Issue) *model.Assignment {
	svc := s.services[service.Name]
	if svc == nil || svc.UID != service.UID {
		return nil
	}
	assignment := &model.Assignment{UID: svc.UID, Addrs: svc.StatusIPs, Issues: issues}
	for _, addr := range svc.StatusIPs {
		name := ""
		if p := s.poolOf(addr); p != nil {
			name = p.Name.Name
		}
		assignment.Pools = append(assignment.Pools, name)
	}
	return assignment
}
