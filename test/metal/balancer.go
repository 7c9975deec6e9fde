//go:build linux

package metal

import (
	"context"
	"io"
	"net"
	"time"
)

const apiPort = "6443"

// balance passes each connection to the first API server that takes it, until the listener is closed.
func balance(listener net.Listener, hosts []*Host) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go forward(client, hosts)
	}
}

func forward(client net.Conn, hosts []*Host) {
	defer client.Close()
	dialer := net.Dialer{Timeout: time.Second}
	for _, h := range hosts {
		if server, err := dialer.DialContext(context.Background(), "tcp", net.JoinHostPort(h.IP, apiPort)); err == nil {
			go relay(server, client)
			relay(client, server)
			return
		}
	}
}

func relay(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from) // however it ends, the other side learns of it by the close
}
