package embedded

import (
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"go.temporal.io/server/common/primitives"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/refit-project/refit/internal/host/logging"
)

// The beginnings of messages that Temporal logs.
const (
	msgNoHTTPAPI    = "HTTP API port has not been set"
	msgListenFailed = "Failed to start gRPC listener"
	msgServeFailed  = "Failed to serve on"
)

// serverLog is the logger that Temporal gets: warnings and errors, less the routine ones.
type serverLog struct {
	*zap.Logger
	muted atomic.Bool
}

func newServerLog(log *zap.Logger) *serverLog {
	l := &serverLog{}
	l.Logger = logging.AtLeast(log.Named("temporal"), zapcore.WarnLevel).WithOptions(
		zap.WrapCore(func(core zapcore.Core) zapcore.Core { return quietCore{core, &l.muted} }),
		zap.WithFatalHook(l),
	)
	return l
}

// mute is for shutdown, when each service reports the others' leaving as errors.
func (l *serverLog) mute() { l.muted.Store(true) }

// listenFailure is the panic that carries a failed bind out of Temporal's
// constructor, which has no way to return it.
type listenFailure struct {
	service primitives.ServiceName
	err     error
}

// OnWrite decides what follows a fatal entry.
func (l *serverLog) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	switch {
	case entry.Message == msgListenFailed:
		var failure listenFailure
		for _, field := range fields {
			if err, ok := field.Interface.(error); ok {
				failure.err = err
			} else if field.Key == "service" {
				failure.service = primitives.ServiceName(field.String)
			}
		}
		panic(failure)
	case l.muted.Load() && strings.HasPrefix(entry.Message, msgServeFailed):
		runtime.Goexit() // stopped before it had begun to serve
	default:
		os.Exit(1)
	}
}

type quietCore struct {
	zapcore.Core
	muted *atomic.Bool
}

// Enabled always admits fatal entries, or Temporal would carry on past them.
func (c quietCore) Enabled(level zapcore.Level) bool {
	return level == zapcore.FatalLevel || c.Core.Enabled(level)
}

func (c quietCore) With(fields []zapcore.Field) zapcore.Core {
	return quietCore{c.Core.With(fields), c.muted}
}

func (c quietCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.routine(entry) {
		return checked
	}
	return c.Core.Check(entry, checked)
}

func (c quietCore) routine(entry zapcore.Entry) bool {
	if c.muted.Load() {
		return entry.Level < zapcore.FatalLevel || strings.HasPrefix(entry.Message, msgServeFailed)
	}
	return entry.Message == msgListenFailed || strings.HasPrefix(entry.Message, msgNoHTTPAPI)
}
