// Command refit-worker runs refit's workflows and activities. It holds the clusters' credentials.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/refit-project/refit/worker"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := worker.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
