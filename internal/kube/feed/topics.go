package feed

import "sync"

// Topic names a set of objects, such as the pods of one node.
type Topic string

// Board tells subscribers that something has changed. The zero value works.
type Board struct {
	mu          sync.Mutex
	subscribers map[Topic]map[chan struct{}]bool
}

// Subscribe returns a channel that is ready whenever one of the topics has changed since it was last read.
func (b *Board) Subscribe(topics ...Topic) (changes <-chan struct{}, stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[Topic]map[chan struct{}]bool{}
	}
	subscriber := make(chan struct{}, 1)
	for _, topic := range topics {
		if b.subscribers[topic] == nil {
			b.subscribers[topic] = map[chan struct{}]bool{}
		}
		b.subscribers[topic][subscriber] = true
	}
	return subscriber, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, topic := range topics {
			if delete(b.subscribers[topic], subscriber); len(b.subscribers[topic]) == 0 {
				delete(b.subscribers, topic)
			}
		}
	}
}

func (b *Board) announce(topics ...Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, topic := range topics {
		for subscriber := range b.subscribers[topic] {
			select {
			case subscriber <- struct{}{}:
			default:
			}
		}
	}
}
