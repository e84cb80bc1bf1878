package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Reader reads one cluster.
type Reader struct {
	Client *client.Client
	// Namespace is the context's.
	Namespace string

	cluster, server string
}

// Query says what to read besides the Nodes.
type Query struct {
	Kinds  []model.InspectedKind
	Parser model.ParserSettings
	// Namespace, if set, is enough for a user who may not list the Services of all.
	Namespace string
}

// reading is the state of one Read. Each kind fills its own fields of out.
type reading struct {
	*Reader
	query Query
	out   *model.Inspection

	mu sync.Mutex // for out.Unread
}

// Read lists the kinds at once. It fails without the Nodes or the Services. Any other kind that is
// forbidden or not installed is left out, with the reason.
func (r *Reader) Read(ctx context.Context, query Query) (*model.Inspection, error) {
	out := &model.Inspection{Cluster: r.cluster, Unread: map[model.InspectedKind]*model.RemediableError{}}
	state := &reading{Reader: r, query: query, out: out}
	readers := map[model.InspectedKind]func(context.Context) error{
		model.InspectedServices:       state.services,
		model.InspectedReports:        state.reports,
		model.InspectedPeers:          state.peers,
		model.InspectedPools:          state.pools,
		model.InspectedAdvertisements: state.advertisements,
		model.InspectedLease:          state.lease,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return state.nodes(ctx) })
	for _, kind := range query.Kinds {
		group.Go(func() error { return readers[kind](ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	out.ReportsUnknown = out.Unread[model.InspectedReports] != nil
	return out, nil
}

// optional notes a refusal, and returns any other failure.
func (r *reading) optional(kind model.InspectedKind, err error) error {
	if err == nil {
		return nil
	}
	explained := r.explain(err, string(kind))
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return explained
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out.Unread[kind] = explained
	return nil
}

func (r *reading) nodes(ctx context.Context) error {
	var list corev1.NodeList
	if err := r.Client.Core.Get().Resource("nodes").Do(ctx).Into(&list); err != nil {
		return r.explain(err, "nodes")
	}
	r.out.Nodes = make(map[string]*model.Labels, len(list.Items))
	for i := range list.Items {
		node := &list.Items[i]
		r.out.Nodes[node.Name] = parse.NodeLabels(node)
		r.out.Hosts = append(r.out.Hosts, parse.Parser(r.query.Parser).AddressedNode(node))
	}
	return nil
}

func (r *reading) services(ctx context.Context) error {
	var list corev1.ServiceList
	err := r.Client.Core.Get().Resource("services").Do(ctx).Into(&list)
	if apierrors.IsForbidden(err) && r.query.Namespace != "" {
		err = errors.Join(r.optional(model.InspectedServices, err),
			r.Client.Core.Get().Namespace(r.query.Namespace).Resource("services").Do(ctx).Into(&list))
	}
	if err != nil {
		return r.explain(err, "services")
	}
	for i := range list.Items {
		r.out.Services = append(r.out.Services, inspectService(parse.Parser(r.query.Parser), &list.Items[i]))
	}
	slices.SortFunc(r.out.Services, func(a, b *model.InspectedService) int { return a.Name.Compare(b.Name) })
	return nil
}

func (r *reading) custom(ctx context.Context, kind model.InspectedKind, add func(*unstructured.Unstructured)) error {
	list, err := r.Client.Custom.Resource(api.GroupVersion.WithResource(string(kind))).List(ctx, metav1.ListOptions{})
	// With no CRD there is no such object, which says nothing of the agents, but all of the other kinds.
	if apierrors.IsNotFound(err) && kind != model.InspectedReports {
		return nil
	}
	if err != nil {
		return r.optional(kind, err)
	}
	for i := range list.Items {
		add(&list.Items[i])
	}
	return nil
}

func (r *reading) reports(ctx context.Context) error {
	r.out.Reports = map[string]*model.NodeReport{}
	err := r.custom(ctx, model.InspectedReports, func(in *unstructured.Unstructured) {
		if report := parse.NodeReport(in); report != nil {
			r.out.Reports[report.Node] = report
		}
	})
	r.out.Now = r.Client.ServerTime() // not after the other lists, or a slow one would age the reports
	return err
}

func (r *reading) peers(ctx context.Context) error {
	return r.custom(ctx, model.InspectedPeers, func(in *unstructured.Unstructured) {
		r.out.Peers = append(r.out.Peers, parse.Parser{}.UnstructuredPeer(in))
	})
}

func (r *reading) pools(ctx context.Context) error {
	return r.custom(ctx, model.InspectedPools, func(in *unstructured.Unstructured) {
		r.out.Pools = append(r.out.Pools, inspectPool(in))
	})
}

func (r *reading) advertisements(ctx context.Context) error {
	return r.custom(ctx, model.InspectedAdvertisements, func(in *unstructured.Unstructured) {
		advertisement := model.InspectedAdvertisement{Name: in.GetName(), Ready: readyCondition(in)}
		r.out.Advertisements = append(r.out.Advertisements, advertisement)
	})
}

// lease looks in every namespace, since nothing else says where Fairlead is installed.
func (r *reading) lease(ctx context.Context) error {
	var list coordinationv1.LeaseList
	err := r.Client.Coordination.Get().Resource("leases").
		Param("fieldSelector", "metadata.name="+model.AllocatorLeaseName).Do(ctx).Into(&list)
	for i := range list.Items {
		lease := inspectLease(&list.Items[i])
		if i == 0 || lease.Expires.After(r.out.Allocator.Expires) {
			r.out.Allocator = lease
		}
	}
	return r.optional(model.InspectedLease, err)
}

// maxSelectedNames keeps a URL under the 8 kB that a proxy in front of the API server may allow.
const maxSelectedNames = 100

// ReadSlices gives some Services their slices. Read them last, as they change most.
func (r *Reader) ReadSlices(ctx context.Context, services []*model.InspectedService) error {
	if len(services) == 0 {
		return nil
	}
	namespace := services[0].Name.Namespace
	byName := map[model.NamespacedName]*model.InspectedService{}
	var names []string
	for _, service := range services {
		byName[service.Name] = service
		names = append(names, service.Name.Name)
		if service.Name.Namespace != namespace {
			namespace = metav1.NamespaceAll
		}
	}
	var list discoveryv1.EndpointSliceList
	selector := discoveryv1.LabelServiceName
	if len(names) <= maxSelectedNames {
		selector += " in (" + strings.Join(names, ",") + ")"
	}
	err := r.Client.Discovery.Get().Namespace(namespace).Resource("endpointslices").
		Param("labelSelector", selector).Do(ctx).Into(&list)
	if err != nil {
		return r.explain(err, "endpointslices")
	}
	for i := range list.Items {
		slice := parse.Parser{}.Slice(&list.Items[i])
		if slice != nil && byName[slice.Service] != nil {
			byName[slice.Service].Slices = append(byName[slice.Service].Slices, slice)
		}
	}
	return nil
}
