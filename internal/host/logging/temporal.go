package logging

import (
	sdklog "go.temporal.io/sdk/log"
	"go.uber.org/zap"
)

// Temporal adapts log for the Temporal SDK, which also hands it to workflows and activities.
func Temporal(log *zap.Logger) sdklog.Logger {
	return sdkLogger{log.Sugar()}
}

type sdkLogger struct{ log *zap.SugaredLogger }

func (l sdkLogger) Debug(msg string, keyvals ...any) { l.log.Debugw(msg, keyvals...) }
func (l sdkLogger) Info(msg string, keyvals ...any)  { l.log.Infow(msg, keyvals...) }
func (l sdkLogger) Warn(msg string, keyvals ...any)  { l.log.Warnw(msg, keyvals...) }
func (l sdkLogger) Error(msg string, keyvals ...any) { l.log.Errorw(msg, keyvals...) }
