package process

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapio"
)

const (
	relayProgram = "cat"
	// flushTime is how long output is waited for once a command has exited. It runs out only if the command
	// has left something running that holds the pipe.
	flushTime   = 2 * time.Second
	logInterval = 200 * time.Millisecond
	tailBytes   = 1500
	tailLines   = 10
	// longestSecret is how much more is read, so that the tail does not begin with the unmasked end of one.
	longestSecret = 16 << 10
)

// output takes what a command writes through a pipe and a relay process into a file. The worker cannot be the
// pipe's reader, because its death would then kill the command in the middle of an update. Nor can the command
// write to the file itself, because on Linux `echo >/dev/stderr` would truncate it.
type output struct {
	pipe    *os.File // the end that the command writes to
	file    *os.File
	relayed chan struct{}
	mask    func(string) string
}

func newOutput(mask func(string) string) (*output, error) {
	file, err := os.CreateTemp("", "refit-output-")
	if err != nil {
		return nil, fmt.Errorf("making a file for the command's output: %w", err)
	}
	o := &output{file: file, relayed: make(chan struct{}), mask: mask}
	if err = os.Remove(file.Name()); err == nil {
		err = o.startRelay()
	}
	if err != nil {
		o.close()
		return nil, fmt.Errorf("setting up the command's output: %w", err)
	}
	return o, nil
}

// startRelay starts a process that ends by itself, once the last writer has closed the pipe.
func (o *output) startRelay() error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	o.pipe = writer
	relay := exec.CommandContext(context.Background(), relayProgram)
	relay.Stdin, relay.Stdout = reader, o.file
	relay.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := relay.Start(); err != nil {
		return err
	}
	go func() {
		defer close(o.relayed)
		_ = relay.Wait() // lost output is no reason to fail an update
	}()
	return nil
}

func (o *output) close() {
	_ = o.pipe.Close() // it may be closed already
	_ = o.file.Close()
}

// logWhile logs the output line by line for as long as run takes, and then what is left of it.
func (o *output) logWhile(log *zap.Logger, run func() error) error {
	finished := make(chan error, 1)
	go func() {
		err := run()
		_ = o.pipe.Close()
		select {
		case <-o.relayed:
		case <-time.After(flushTime):
		}
		finished <- err
	}()

	lines := &zapio.Writer{Log: log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return masking{core, o.mask} }))}
	defer lines.Close()
	unread := io.NewSectionReader(o.file, 0, math.MaxInt64)
	for {
		select {
		case err := <-finished:
			_, _ = io.Copy(lines, unread) // the log is no reason to fail an update
			return err
		case <-time.After(logInterval):
			_, _ = io.Copy(lines, unread)
		}
	}
}

// masking is a log whose messages are masked.
type masking struct {
	zapcore.Core
	mask func(string) string
}

func (m masking) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	entry.Message = m.mask(entry.Message)
	return m.Core.Check(entry, checked)
}

// tail is the last lines of the output.
func (o *output) tail() string {
	info, err := o.file.Stat()
	if err != nil {
		return ""
	}
	last, _ := io.ReadAll(io.NewSectionReader(o.file, max(0, info.Size()-tailBytes-longestSecret), tailBytes+longestSecret))
	text := o.mask(string(last))
	lines := strings.Split(strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-tailBytes):], "")), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
