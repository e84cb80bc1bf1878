package watch

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
)

// watchOverrun is how long a watch may last past the time at which the server should have ended it.
const watchOverrun = 30 * time.Second

// source lists and watches one resource.
type source struct {
	resource  string
	listWatch *cache.ListWatch
}

// builtInSource reads one of Kubernetes' own kinds. An empty namespace or selector leaves nothing out.
func builtInSource(group *rest.RESTClient, resource, namespace, labelSelector string) source {
	filter := func(options *metav1.ListOptions) { options.LabelSelector = labelSelector }
	return source{
		resource:  resource,
		listWatch: cache.NewFilteredListWatchFromClient(group, resource, namespace, filter),
	}
}

func sliceSource(c *client.Client) source {
	return builtInSource(c.Discovery, "endpointslices", "", notHeadless)
}

// customSource reads one of Fairlead's kinds.
func customSource(c *client.Client, resource string) source {
	objects := c.Custom.Resource(api.GroupVersion.WithResource(resource))
	return source{resource: resource, listWatch: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: objects.Watch,
	}}
}

// freshListWatch keeps a source from giving a stale view, and tells of its failures.
func freshListWatch(inner *cache.ListWatch, onError func(context.Context, error)) *cache.ListWatch {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.ResourceVersion == "0" {
			// "0" may be answered from any age, and what is missing gets pruned or reassigned.
			options.ResourceVersion = ""
		}
		objects, err := inner.ListWithContext(ctx, options)
		if err != nil {
			onError(ctx, err)
		}
		return objects, err
	}
	watch := func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
		if options.TimeoutSeconds != nil {
			// The server ends a watch at this time. One that outlives it is dead, though its connection answers.
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second+watchOverrun, cancel)
		}
		stream, err := inner.WatchWithContext(ctx, options)
		if err != nil {
			onError(ctx, err)
		}
		return stream, err
	}
	return &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: watch}
}
