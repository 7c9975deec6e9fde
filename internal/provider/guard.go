package provider

import (
	"fmt"
	"log"
	"runtime/debug"
)

// Guard turns a panic into an error. Every goroutine that runs a provider's code needs it, or one bug would end the
// worker, and every other cluster's run with it.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Printf("panic: %v\n%s", cause, debug.Stack())
			err = fmt.Errorf("refit has a bug, and the worker's log has its stack: %v", cause)
		}
	}()
	return work()
}
