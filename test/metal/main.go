//go:build linux

package metal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test binary runs four times over, each the child of the one before:
//
//	the launcher  is what `go test` starts. It makes the parts, for which it needs the network.
//	the janitor   outlives the launcher, however that ends, to remove the cgroups and the work folder.
//	init          is the first process of new namespaces. Their processes, mounts and links end with it.
//	the tests
const (
	roleVariable  = "REFIT_METAL_ROLE"
	workVariable  = "REFIT_METAL_WORK"
	partsVariable = "REFIT_METAL_PARTS"
)

// Main runs the tests in network, mount and PID namespaces of their own. It first calls prepare, once, outside them.
func Main(m *testing.M, prepare ...func() error) {
	runtime.LockOSThread() // a child's death signal comes when the thread that started it ends
	var (
		code int
		err  error
	)
	switch os.Getenv(roleVariable) {
	case "janitor":
		code, err = runJanitor()
	case "init":
		code, err = runInit()
	case "tests":
		if err = os.Unsetenv(roleVariable); err == nil { // so that a test can run this binary afresh
			code = m.Run()
		}
	default:
		code, err = launch(prepare)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "metal:", err)
		code = 1
	}
	os.Exit(code)
}

func launch(prepare []func() error) (int, error) {
	go exitWithParent(os.Getppid())
	if err := checkMachine(); err != nil {
		return 0, err
	}
	for _, step := range prepare {
		if err := step(); err != nil {
			return 0, err
		}
	}
	parts, err := makeParts()
	if err != nil {
		return 0, err
	}
	janitor := again("janitor", partsVariable+"="+parts.encode())
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a signal to our process group
	// Nothing is written to the pipe. It closes when this process ends.
	if _, err := janitor.StdinPipe(); err != nil {
		return 0, err
	}
	return exitCode(janitor.Run())
}

// exitWithParent is for a `go test` that is killed, which tells its children nothing.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(200 * time.Millisecond)
	}
	os.Exit(1)
}

func checkMachine() error {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("these tests must run as root, because their hosts are containers"))
	}
	var missing []string
	for program, debianPackage := range map[string]string{
		"mmdebstrap": "mmdebstrap", "runc": "runc", "ip": "iproute2", "gpg": "gpg", "gpg-agent": "gpg-agent",
		"ssh-keygen": "openssh-client", "unshare": "util-linux", "dpkg-deb": "dpkg",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, debianPackage)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		problems = append(problems, fmt.Errorf("these tests need Debian packages that are missing: apt-get install %s", strings.Join(missing, " ")))
	}
	return errors.Join(problems...)
}

func runJanitor() (int, error) {
	work, err := os.MkdirTemp("", "metal-")
	if err != nil {
		return 0, err
	}
	first := again("init", workVariable+"="+work, "TMPDIR="+work, "GOTMPDIR="+work)
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	if err := first.Start(); err != nil {
		return 0, errors.Join(fmt.Errorf("making namespaces: %w", err), os.Remove(work))
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the launcher has gone
		_ = first.Process.Kill()             // it may have ended already
	}()
	// The kernel reports init's end only when all the processes of its namespace have gone.
	code, err := exitCode(first.Wait())
	return code, errors.Join(err, removeCgroups(filepath.Base(work)), os.RemoveAll(work))
}

func runInit() (int, error) {
	if os.Getpid() != 1 {
		return 0, fmt.Errorf("%s is not for setting by hand", roleVariable)
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return 0, fmt.Errorf("making the mounts private: %w", err)
	}
	// An empty /run hides the sockets of the machine's services, and takes what gpg leaves there.
	for target, kind := range map[string]string{"/proc": "proc", "/run": "tmpfs"} {
		if err := syscall.Mount(kind, target, kind, 0, ""); err != nil {
			return 0, fmt.Errorf("mounting %s: %w", target, err)
		}
	}
	if _, err := shell("", "ip link set lo up"); err != nil {
		return 0, err
	}
	tests := again("tests")
	if err := tests.Start(); err != nil {
		return 0, err
	}
	// Orphans are reaped too, since a host cannot end while a process of its own is a zombie here.
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("waiting for the tests: %w", err)
		}
		if pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		}
	}
}

// again runs this binary in another role. It goes by /proc, since `go test` deletes the file when it is interrupted.
func again(role string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), "/proc/self/exe", os.Args[1:]...)
	cmd.Args[0] = "metal-" + role
	cmd.Env = slices.Concat(os.Environ(), env, []string{roleVariable + "=" + role})
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func exitCode(err error) (int, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// Cgroups lists, parents first, the cgroups of the hosts whose tests have the work folder of this name.
func Cgroups(name string) (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error { // others' come and go meanwhile
		if err == nil && entry.IsDir() && strings.Contains(path+"/", "/"+name+"/") {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func removeCgroups(name string) error {
	// One stays busy for a moment after its last process has gone.
	return await(context.Background(), "the cgroups to be removed", 30*time.Second, func() error {
		for _, path := range slices.Backward(Cgroups(name)) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
		return nil
	})
}

// WorkFolder holds all the files of these tests, and is removed after them. The hosts' cgroups are named for it.
func WorkFolder() string { return os.Getenv(workVariable) }
