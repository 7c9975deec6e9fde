package hosts

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Link is the network between a host and its clients.
type Link struct {
	Address string

	mu    sync.Mutex
	up    context.Context
	cut   context.CancelFunc
	dials int
}

func newLink(t *testing.T, port int) *Link {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &Link{Address: listener.Addr().String()}
	l.Mend()
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
	})
	go accept(listener, func(client net.Conn) {
		l.mu.Lock()
		l.dials++
		up := l.up
		l.mu.Unlock()
		ctx, hangUp := context.WithCancel(up)
		defer hangUp()
		server, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return
		}
		defer server.Close()
		for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
			go func() {
				_, _ = io.Copy(ends[0], ends[1])
				hangUp()
			}()
		}
		<-ctx.Done()
	})
	return l
}

func accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// Cut drops every connection, and new ones too until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
}

// Mend undoes Cut.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up, l.cut = context.WithCancel(context.Background())
}

// Dials counts the connections that were tried.
func (l *Link) Dials() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dials
}
