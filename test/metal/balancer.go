//go:build linux

package metal

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"
)

const apiPort = "6443"

// balance passes each connection to the first API server that is ready, or else to the first that takes it, until the
// listener is closed. One whose etcd is restarting takes connections and answers none, for longer than a node's lease lasts.
func balance(listener net.Listener, hosts []*Host) {
	// Like HAProxy's check in kubeadm's guide, it does not verify the certificate.
	checker := &http.Client{Timeout: time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer checker.CloseIdleConnections()
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() { forward(client, readyFirst(checker, hosts)) }()
	}
}

func readyFirst(checker *http.Client, hosts []*Host) []*Host {
	if len(hosts) == 1 {
		return hosts
	}
	for _, h := range hosts {
		if get(context.Background(), checker, "https://"+net.JoinHostPort(h.IP, apiPort)+"/readyz") == nil {
			return append([]*Host{h}, hosts...)
		}
	}
	return hosts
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
