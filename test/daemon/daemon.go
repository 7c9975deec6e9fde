// Package daemon runs servers for tests and the demo. None outlives the program that started it.
package daemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Process is a running program whose output goes to a log file.
type Process struct {
	// Log is the path of the log, to which a later process of the same program appends.
	Log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a program, with its log in dir. It gets env and nothing else, so no KUBECONFIG, proxy or cloud
// setting of the user's can point it elsewhere.
func Start(dir string, env []string, program string, args ...string) (*Process, error) {
	name := filepath.Base(program)
	p := &Process{Log: filepath.Join(dir, name+".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", name, err)
	}
	defer log.Close()

	p.cmd = exec.CommandContext(context.Background(), program, args...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = append([]string{"GOGC=300"}, env...) // trades memory for CPU
	p.cmd.SysProcAttr = dieWithParent()

	started := make(chan error)
	go func() {
		// Linux sends the death signal when the starting thread ends, so hold that thread for the child's life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // the log says more than the exit status
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return p, nil
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends a signal, and waits for the process to exit.
func (p *Process) Stop(signal os.Signal) {
	_ = p.Signal(signal) // it may have exited already
	<-p.exited
}

// Kill is kill -9. It suits servers too, since an API server with open watches takes a minute to stop by itself.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Alive returns nil, or an error that quotes the end of the log.
func (p *Process) Alive() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s exited:\n%s", filepath.Base(p.cmd.Path), p.Tail(10))
	default:
		return nil
	}
}

// Tail returns the last lines of the log.
func (p *Process) Tail(count int) string {
	log, _ := os.ReadFile(p.Log) // no log, no lines
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }
