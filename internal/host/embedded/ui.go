package embedded

import (
	uiserver "github.com/temporalio/ui-server/v2/server"
	"github.com/temporalio/ui-server/v2/server/api"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	uioptions "github.com/temporalio/ui-server/v2/server/server_options"
	"go.uber.org/zap"
)

func startUI(port reservation, temporalAddress, namespace string, log *serverLog) (stop func()) {
	ui := uiserver.NewServer(uioptions.WithConfigProvider(&uiconfig.Config{
		Host:                loopback,
		Port:                port.port,
		TemporalGRPCAddress: temporalAddress,
		DefaultNamespace:    namespace,
		EnableUI:            true,
		HideLogs:            true,
		DisableNewsFetch:    true,
		NotifyOnNewVersion:  false,
		// Signals and queries need the CSRF cookie, and some browsers drop a Secure one over plain HTTP.
		CORS: uiconfig.CORS{CookieInsecure: true},
	}), uioptions.WithAPIMiddleware([]api.Middleware{onlyFromLoopbackPages}))

	done := make(chan struct{})
	go func() {
		defer close(done)
		// The UI ends the process if it cannot bind, so the port is held until the last moment.
		port.handOver()
		if err := ui.Start(); err != nil {
			log.Error("the web UI stopped", zap.Error(err))
		}
	}()
	return func() {
		ui.Stop()
		<-done
	}
}
