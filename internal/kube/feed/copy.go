package feed

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Copy is a feed's objects. They are shared, and must not be changed. It is not to be kept: a feed that has to
// list afresh leaves it behind.
type Copy[T Object] struct{ store *store[T] }

// Get returns nil if there is no such object.
func (c Copy[T]) Get(namespace, name string) T {
	c.store.mu.RLock()
	defer c.store.mu.RUnlock()
	return c.store.objects[cache.NewObjectName(namespace, name)]
}

// All returns every object, in no order.
func (c Copy[T]) All() []T {
	c.store.mu.RLock()
	defer c.store.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(c.store.objects)), maps.Values(c.store.objects))
}

// In returns a topic's objects, in no order.
func (c Copy[T]) In(topic Topic) []T {
	c.store.mu.RLock()
	defer c.store.mu.RUnlock()
	var objects []T
	for name := range c.store.byTopic[topic] {
		objects = append(objects, c.store.objects[name])
	}
	return objects
}

// Has reports whether any object is in the topic.
func (c Copy[T]) Has(topic Topic) bool {
	c.store.mu.RLock()
	defer c.store.mu.RUnlock()
	return len(c.store.byTopic[topic]) > 0
}

// Revision is how far the copy has got.
func (c Copy[T]) Revision() string { return c.store.latest() }

// Shows reports whether the copy has every change up to the revision.
func (c Copy[T]) Shows(revision string) bool { return !Newer(revision, c.store.latest()) }

type store[T Object] struct {
	topicsOf func(T) []Topic

	mu       sync.RWMutex
	objects  map[cache.ObjectName]T
	byTopic  map[Topic]map[cache.ObjectName]struct{}
	revision string
}

func (s *store[T]) fill(topicsOf func(T) []Topic, objects []T, revision string) {
	s.topicsOf, s.objects, s.byTopic = topicsOf, map[cache.ObjectName]T{}, map[Topic]map[cache.ObjectName]struct{}{}
	for _, object := range objects {
		s.apply(watch.Added, object)
	}
	s.revision = revision
}

func (s *store[T]) latest() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.revision
}

// apply returns the topics that the object was in, and those that it is in now.
func (s *store[T]) apply(event watch.EventType, object T) (changed []Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision = object.GetResourceVersion()
	if event == watch.Bookmark {
		return nil
	}
	name := cache.MetaObjectToName(object)
	if old, known := s.objects[name]; known {
		changed = s.topicsOf(old)
		for _, topic := range changed {
			if delete(s.byTopic[topic], name); len(s.byTopic[topic]) == 0 {
				delete(s.byTopic, topic)
			}
		}
		delete(s.objects, name)
	}
	if event == watch.Deleted {
		return changed
	}
	s.objects[name] = object
	topics := s.topicsOf(object)
	for _, topic := range topics {
		if s.byTopic[topic] == nil {
			s.byTopic[topic] = map[cache.ObjectName]struct{}{}
		}
		s.byTopic[topic][name] = struct{}{}
	}
	return append(changed, topics...)
}
