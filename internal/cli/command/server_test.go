package command

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// serverTime is far from this machine's, so a command that went by that would find every report too old.
var serverTime = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)

var groupVersions = map[string]string{
	"Node": "v1", "Service": "v1", "Namespace": "v1",
	"EndpointSlice": "discovery.k8s.io/v1", "Lease": "coordination.k8s.io/v1",
	"NodeReport": "fairlead.io/v1alpha1", "BGPPeer": "fairlead.io/v1alpha1",
	"AddressPool": "fairlead.io/v1alpha1", "Advertisement": "fairlead.io/v1alpha1",
}

type object = map[string]any

// server is an API server that lists, and answers any request for one Node with that Node, unchanged.
type server struct {
	*testing.T
	*httptest.Server
	// objects are by "Kind name" or "Kind namespace/name". One called "Status PATH" is the code for that path's end.
	objects map[string]object

	mu       sync.Mutex
	requests []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer serves testdata/cluster.yaml, as the current context of $KUBECONFIG.
func startServer(t *testing.T) *server {
	s := &server{T: t, objects: map[string]object{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	healthy, err := os.ReadFile("testdata/cluster.yaml")
	must(t, err)
	s.patch(string(healthy))

	kubeconfig := filepath.Join(t.TempDir(), "config")
	const format = `
current-context: lab
clusters: [{name: lab, cluster: {server: %q}}]
contexts: [{name: lab, context: {cluster: lab}}, {name: shop, context: {cluster: lab, namespace: shop}}]`
	must(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, format, s.URL), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // or client-go would fall back on the Pod that the tests may run in
	return s
}

// patch merges objects by their keys, as RFC 7386 does. A key can be a pattern, which comes first.
func (s *server) patch(text string) {
	var patches map[string]object
	must(s.T, yaml.UnmarshalStrict([]byte(text), &patches))
	for _, pattern := range slices.Sorted(maps.Keys(patches)) {
		if !strings.Contains(pattern, "*") {
			s.objects[pattern] = merge(s.objects[pattern], patches[pattern])
			continue
		}
		for key, old := range s.objects {
			if matches, _ := path.Match(pattern, key); matches {
				s.objects[key] = merge(old, patches[pattern])
			}
		}
	}
	maps.DeleteFunc(s.objects, func(_ string, o object) bool { return o == nil })
}

func merge(old, patch object) object {
	if patch == nil {
		return nil
	}
	merged := object{}
	maps.Copy(merged, old)
	for name, value := range patch {
		if fields, isObject := value.(object); isObject {
			oldFields, _ := merged[name].(object)
			value = merge(oldFields, fields)
		}
		merged[name] = value
		if value == nil {
			delete(merged, name)
		}
	}
	return merged
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resource := path.Base(r.URL.Path)
	s.requests = append(s.requests, r.Method+" "+resource)
	w.Header().Set("Date", serverTime.Format(http.TimeFormat))
	w.Header().Set("Content-Type", "application/json")
	for key, failure := range s.objects {
		if end, isFailure := strings.CutPrefix(key, "Status "); isFailure && strings.HasSuffix(r.URL.Path, end) {
			w.WriteHeader(int(failure["code"].(float64)))
			body := merge(failure, object{"apiVersion": "v1", "kind": "Status", "status": "Failure"})
			_ = json.NewEncoder(w).Encode(body)
			return
		}
	}
	if node := s.objects["Node "+resource]; node != nil {
		_ = json.NewEncoder(w).Encode(merge(node, object{
			"apiVersion": "v1", "kind": "Node", "metadata": object{"name": resource},
		}))
		return
	}
	_, namespace, _ := strings.Cut(path.Dir(r.URL.Path), "/namespaces/")
	for kind, groupVersion := range groupVersions {
		if strings.ToLower(kind)+"s" == resource {
			_ = json.NewEncoder(w).Encode(object{
				"apiVersion": groupVersion, "kind": kind + "List", "items": s.list(kind, namespace),
			})
		}
	}
}

func (s *server) list(kind, namespace string) []object {
	items := []object{}
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		name, ofKind := strings.CutPrefix(key, kind+" ")
		if !ofKind || namespace != "" && path.Dir(name) != namespace {
			continue
		}
		item := unstructured.Unstructured{Object: merge(nil, s.objects[key])}
		item.SetName(path.Base(name))
		item.SetNamespace(strings.TrimPrefix(path.Dir(name), "."))
		items = append(items, item.Object)
	}
	return items
}

// run returns what a terminal shows of a command of the plugin.
func (s *server) run(line string) string {
	root := NewPlugin(Build{Version: "v1.0.0"}, strings.Fields("kubectl-fairlead "+line))
	return strings.ReplaceAll(execute(s.T, root), s.Listener.Addr().String(), "SERVER")
}
