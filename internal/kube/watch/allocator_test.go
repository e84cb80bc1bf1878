package watch

import (
	"testing"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestAllocatorTakesEachChangeOnce(t *testing.T) {
	type services = map[model.NamespacedName]*model.AllocatorService
	unused, err := client.New(&rest.Config{Host: "http://api.invalid"}, "test", zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	w := NewAllocatorWatcher(unused, parse.ForAllocator{}, AllocatorScope{}, zap.NewNop())
	w.services.Set(web, &model.AllocatorService{Version: "1"})
	w.services.Set(web, &model.AllocatorService{Version: "2"})
	w.services.Set(db, &model.AllocatorService{Version: "3"})
	w.services.Set(db, nil)
	expect.Alike(t, 1, len(w.Changed()))
	expect.Alike(t, services{web: {Version: "2"}}, w.Take().Services)
	expect.Alike(t, nil, w.Take().Services)

	w.services.Set(web, nil)
	expect.Alike(t, services{web: nil}, w.Take().Services)
}
