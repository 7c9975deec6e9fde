// Command refit plans, starts and steers upgrades. It talks only to Temporal, and holds no cluster credentials.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/refit-project/refit/starter"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := starter.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(int(code))
}
