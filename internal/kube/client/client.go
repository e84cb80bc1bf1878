// Package client connects to the API server: the credentials, the transport, and whether the server can be reached.
package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Client reaches the API groups that Fairlead uses. The typed clientset would link all the others too.
type Client struct {
	Core         *rest.RESTClient
	Discovery    *rest.RESTClient
	Coordination *rest.RESTClient
	// Custom is for Fairlead's own kinds.
	Custom dynamic.Interface

	dialer       *dialer
	connectivity *connectivityLog
	clock        serverClock
}

// New returns a Client. It makes no request.
func New(base *rest.Config, userAgent string, log *zap.Logger) (*Client, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	c := &Client{
		dialer:       newDialer(),
		connectivity: &connectivityLog{log: log.With(zap.String("server", withoutPassword(base.Host)))},
	}
	config := rest.CopyConfig(base)
	config.UserAgent = userAgent
	config.Dial = c.dialer.dial
	config.Wrap(c.connectivity.wrap)
	config.Wrap(c.clock.wrap)
	config.Wrap(bufferWatches)
	config.QPS = -1 // each part has one request under way at most, and Events pace themselves
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if err := c.addGroups(config); err != nil {
		return nil, fmt.Errorf("set up the API client: %w; check --kubeconfig and --master", err)
	}
	return c, nil
}

func withoutPassword(server string) string {
	parsed, err := url.Parse(server)
	if err != nil {
		return server // a host and a port
	}
	return parsed.Redacted()
}

// addGroups gives all groups one transport, and so one connection.
func (c *Client) addGroups(config *rest.Config) error {
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	c.Core, err = groupClient(*config, shared, "/api", corev1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	c.Discovery, err = groupClient(*config, shared, "/apis", discoveryv1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	c.Coordination, err = groupClient(*config, shared, "/apis", coordinationv1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	c.Custom, err = dynamic.NewForConfigAndClient(config, shared)
	return err
}

func groupClient(
	config rest.Config, shared *http.Client, path string, version schema.GroupVersion,
) (*rest.RESTClient, error) {
	config.APIPath = path
	config.GroupVersion = &version
	return rest.RESTClientForConfigAndClient(&config, shared)
}
