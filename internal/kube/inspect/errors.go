package inspect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// explain says why a list has failed, and what to do.
func (r *Reader) explain(err error, resource string) *model.RemediableError {
	failure := func(remedy, format string, args ...any) *model.RemediableError {
		return &model.RemediableError{Problem: fmt.Sprintf(format, args...), Remedy: remedy}
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the path says nothing
	}
	switch {
	case apierrors.IsForbidden(err):
		return failure("ask for the ClusterRole fairlead-viewer",
			"you may not list %s (%s)", resource, status.ErrStatus.Message)
	case apierrors.IsUnauthorized(err):
		return failure("log in again, or check the kubeconfig's user",
			"the API server at %s refuses your credentials", r.server)
	case apierrors.IsNotFound(err) && resource == api.NodeReports:
		return failure("apply this version's manifests, or check --context",
			"the NodeReport CRD is not installed, so the agents cannot report")
	case answered:
		return failure("check --context, and see the API server's log",
			"the API server at %s fails to list %s: %v", r.server, resource, err)
	case distrusted:
		return failure("check the kubeconfig's server and certificate authority",
			"the API server at %s is not trusted: %v", r.server, err)
	}
	return failure("check the network, and --kubeconfig and --context",
		"the API server at %s cannot be reached: %v", r.server, err)
}
