package logging_test

import (
	"bytes"
	"encoding/json"
	"errors"
	stdlog "log"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	sdklog "go.temporal.io/sdk/log"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"

	"github.com/refit-project/refit/internal/host/logging"
)

func TestEveryEntryIsOneLine(t *testing.T) {
	var out bytes.Buffer
	log := logging.New(&out, zapcore.InfoLevel, false)

	log.Debug("below the level")
	for range 500 {
		log.Error("drain failed")
	}

	require.Equal(t, 500, strings.Count(out.String(), "\n"))
	require.Equal(t, 500, strings.Count(out.String(), "\terror\tdrain failed\n"))
}

func TestTemporalKeysBecomeFields(t *testing.T) {
	var out bytes.Buffer
	log := logging.Temporal(logging.New(&out, zapcore.InfoLevel, true))

	sdklog.With(log, "node", "a").Warn("retrying", "attempt", 2, "error", errors.New("refused"))

	var entry map[string]any
	require.NoError(t, json.Unmarshal(out.Bytes(), &entry))
	delete(entry, "time")
	require.Equal(t, map[string]any{
		"level": "warn", "msg": "retrying", "node": "a", "attempt": 2.0, "error": "refused",
	}, entry)
}

func TestLibrariesLogThroughZap(t *testing.T) {
	var out bytes.Buffer
	logging.CaptureGlobals(logging.New(&out, zapcore.InfoLevel, false))

	klog.ErrorS(errors.New("refused"), "watch failed")
	grpclog.Error("bad frame")
	grpclog.Warning("reconnecting")
	stdlog.Print("plain")

	require.Contains(t, out.String(), "error\tclient-go\twatch failed")
	require.Contains(t, out.String(), "error\tgrpc\tbad frame")
	require.Contains(t, out.String(), "info\tplain")
	require.NotContains(t, out.String(), "reconnecting")
}
