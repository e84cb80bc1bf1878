package watch

import (
	"reflect"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Collection is the parsed objects of one kind. An update that changes nothing we parse is no change.
type Collection[T any] struct {
	mu       *sync.Mutex // shared by the kinds that are taken together
	objects  map[model.NamespacedName]*T
	onChange func(name model.NamespacedName, old, current *T) // called with mu held
	admits   func(model.NamespacedName) bool                  // nil for every name
}

func newCollection[T any](mu *sync.Mutex, onChange func(name model.NamespacedName, old, current *T)) Collection[T] {
	return Collection[T]{mu: mu, objects: map[model.NamespacedName]*T{}, onChange: onChange}
}

// only returns a Collection that changes only some of the same objects, for a kind that comes from two sources.
func (c Collection[T]) only(admits func(model.NamespacedName) bool) Collection[T] {
	c.admits = admits
	return c
}

// Set stores an object, or removes it when value is nil.
func (c Collection[T]) Set(name model.NamespacedName, value *T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(name, value)
}

// Replace makes all the only objects, in one step.
func (c Collection[T]) Replace(all map[model.NamespacedName]*T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.objects {
		c.set(name, all[name])
	}
	for name, value := range all {
		if c.objects[name] == nil {
			c.set(name, value)
		}
	}
}

func (c Collection[T]) set(name model.NamespacedName, value *T) {
	if c.admits != nil && !c.admits(name) {
		return
	}
	old := c.objects[name]
	if reflect.DeepEqual(old, value) {
		return
	}
	if value == nil {
		delete(c.objects, name)
	} else {
		c.objects[name] = value
	}
	c.onChange(name, old, value)
}

// dirtySet is the names that have changed since they were last taken, and whether each existed then.
// It forgets an object that came and went meanwhile, so it stays bounded even if it is never taken.
type dirtySet map[model.NamespacedName]bool

func (d dirtySet) mark(name model.NamespacedName, existed, exists bool) {
	if _, dirty := d[name]; !dirty {
		d[name] = existed
	}
	if !d[name] && !exists {
		delete(d, name)
	}
}

// signal wakes a loop. A burst gives one signal.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
