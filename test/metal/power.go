//go:build linux

package metal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
)

// rebootFile is what `systemctl reboot` leaves on a host.
const rebootFile = "/var/lib/reboot-wanted"

// Boots counts the host's starts. It is 1 at first.
func (h *Host) Boots() int { return int(h.boots.Load()) }

// Reboot cuts the host's power, as its own `systemctl reboot` does, and waits until it is up again.
func (h *Host) Reboot() {
	t := h.lab.t
	t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := h.MustRun(bootID)
	h.Write(rebootFile, "")
	require.NoError(t, await(t.Context(), h.Name+" to reboot", patience, func() error {
		_, err := h.Run(fmt.Sprintf(`[ -d /run/systemd/system ] && ! %s | grep -F %s`, bootID, before))
		return err
	}))
	require.NoError(t, h.awaitBoot())
}

func (h *Host) awaitBoot() error {
	return await(h.lab.t.Context(), h.Name+" to boot", time.Minute, func() error {
		_, err := h.Run("systemctl is-active containerd; systemctl is-active ssh")
		return err
	})
}

// powerOn keeps the host running until the test ends.
func (h *Host) powerOn() {
	ctx, cancel := context.WithCancel(context.Background())
	off := make(chan struct{})
	go func() {
		defer close(off)
		for ctx.Err() == nil {
			h.boots.Add(1)
			if err := h.runOnce(ctx); err != nil {
				h.lab.t.Errorf("host %s: %v", h.Name, err)
				return
			}
		}
	}()
	h.lab.t.Cleanup(func() {
		cancel()
		<-off
	})
}

// runOnce runs the host until it asks for a reboot or ctx ends. Each boot has a new network namespace, so that no
// rule, connection or pod's link outlasts it.
func (h *Host) runOnce(ctx context.Context) (err error) {
	network := filepath.Join(h.dir, "net")
	if _, err := shell("", file("files/wire.sh"), h.Name, strconv.Itoa(h.number), strconv.Itoa(mostHosts), network); err != nil {
		return fmt.Errorf("wiring: %w", err)
	}
	defer func() {
		_, unwired := shell("", `ip link delete "$1"; umount --lazy "$2"`, h.Name, network)
		err = errors.Join(err, unwired)
	}()

	ended := make(chan error, 1)
	go func() {
		_, err := output(h.runc(context.Background(), "run", "--bundle", h.dir, h.Name))
		ended <- err
	}()
	for pause(ctx) {
		if len(ended) > 0 {
			return errors.Join(errors.New("it ended by itself"), <-ended)
		}
		if os.Remove(h.Path(rebootFile)) == nil {
			h.cuts.Add(1)
			break
		}
	}
	// Only SIGKILL will do, since systemd takes other signals as orders to shut down. It is sent again in case the
	// container was not yet there.
	return await(context.Background(), "it to end", time.Minute, func() error {
		if len(ended) > 0 {
			return nil
		}
		_, err := output(h.runc(context.Background(), "kill", h.Name, "KILL"))
		return errors.Join(errors.New("it is still running"), err)
	})
}

func (h *Host) runc(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "runc", append([]string{"--root", filepath.Join(h.lab.dir, "runc")}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // runc would pass on the sockets that systemd's variables name
	return cmd
}
