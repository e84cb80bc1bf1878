package watch

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// sink takes the parsed objects of one kind, as a [Collection] does.
type sink[T any] interface {
	Set(name model.NamespacedName, value *T)
	Replace(all map[model.NamespacedName]*T)
}

// store is a reflector's store that keeps no API object, only what parse makes of it.
type store[O metav1.Object, T any] struct {
	into   sink[T]
	parse  func(O) *T
	state  *watchState
	listed func() // called after each complete list
}

func newStore[O metav1.Object, T any](
	into sink[T], parse func(O) *T, state *watchState, listed func(),
) cache.TransformingStore {
	return &store[O, T]{into: into, parse: parse, state: state, listed: listed}
}

// parsed stands in for an object while a streamed list is gathered.
type parsed[T any] struct {
	name  model.NamespacedName
	value *T
}

// GetObjectMeta gives the reflector the key to gather under.
func (p *parsed[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name}
}

func (s *store[O, T]) convert(object any) (*parsed[T], error) {
	switch object := object.(type) {
	case *parsed[T]:
		return object, nil
	case O:
		name := model.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
		return &parsed[T]{name: name, value: s.parse(object)}, nil
	}
	return nil, fmt.Errorf("unexpected %T from the API server", object)
}

func (s *store[O, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.convert(object) }
}

func (s *store[O, T]) Add(object any) error { return s.Update(object) }

func (s *store[O, T]) Update(object any) error {
	p, err := s.convert(object)
	if err != nil {
		return err
	}
	s.state.received()
	s.into.Set(p.name, p.value)
	return nil
}

func (s *store[O, T]) Delete(object any) error {
	p, err := s.convert(object)
	if err != nil {
		return err
	}
	s.state.received()
	s.into.Set(p.name, nil)
	return nil
}

func (s *store[O, T]) Replace(objects []any, _ string) error {
	all := make(map[model.NamespacedName]*T, len(objects))
	for _, object := range objects {
		p, err := s.convert(object)
		if err != nil {
			return err
		}
		all[p.name] = p.value
	}
	s.into.Replace(all)
	s.state.received()
	s.listed()
	return nil
}

func (s *store[O, T]) Resync() error { return nil }
