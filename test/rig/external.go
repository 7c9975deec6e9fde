package rig

import (
	"fmt"
	"strconv"

	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/sandbox"
)

// ExternalTemporal starts the temporal CLI's server, and returns the environment that leads to it.
func (r *Rig) ExternalTemporal() []string {
	r.tb().Helper()
	ports, err := daemon.FreePorts(r.tb().Context(), 3)
	r.Must(err)
	program, err := sandbox.Tool("temporal")
	r.Must(err)
	env := append(Environment(r.tb().TempDir()), fmt.Sprint("TEMPORAL_ADDRESS=127.0.0.1:", ports[0]), "TEMPORAL_VERSION_CHECK_DISABLED=true")
	server, err := daemon.Start(r.tb().TempDir(), env, program, "server", "start-dev", "--headless", "--ip", "127.0.0.1",
		"--port", strconv.Itoa(ports[0]), "--http-port", strconv.Itoa(ports[1]), "--metrics-port", strconv.Itoa(ports[2]))
	r.Must(err)
	r.tb().Cleanup(server.Kill)
	r.Await("Temporal to serve", func() bool {
		r.Must(server.Alive())
		probe := Exec(r.tb(), env, program, "workflow", "count")
		<-probe.exited
		return probe.cmd.ProcessState.Success()
	})
	return env
}
