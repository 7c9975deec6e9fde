// Package logging builds the one zap logger that a program writes to, and
// routes the logs of its libraries there.
package logging

import (
	"io"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

// New returns a logger that writes one line per entry to w, as JSON or as text.
// It does not sample, because the log is part of an upgrade's record.
func New(w io.Writer, level zapcore.Level, json bool) *zap.Logger {
	config := zapcore.EncoderConfig{
		TimeKey:        "time",
		LevelKey:       "level",
		NameKey:        "logger",
		MessageKey:     "msg",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewConsoleEncoder(config)
	if json {
		encoder = zapcore.NewJSONEncoder(config)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level))
}

// CaptureGlobals sends what client-go, gRPC and the standard log package write
// to log. Call it once, before any of them is in use: their setters do not lock.
func CaptureGlobals(log *zap.Logger) {
	klog.SetLogger(zapr.NewLogger(log.Named("client-go")))
	// Below error, gRPC narrates every change in the state of every connection.
	grpclog.SetLoggerV2(zapgrpc.NewLogger(AtLeast(log.Named("grpc"), zapcore.ErrorLevel)))
	zap.RedirectStdLog(log)
}

// AtLeast returns log without the entries below level.
func AtLeast(log *zap.Logger, level zapcore.Level) *zap.Logger {
	// zap complains on stderr when asked for a level lower than the logger's own.
	return log.WithOptions(zap.IncreaseLevel(max(level, log.Level())))
}
