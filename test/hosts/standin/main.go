// Command standin is every simulated program of a host. It passes its name and arguments to the test, which does
// the work, and then prints and exits as it is told to.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

func main() {
	var reply struct {
		Output string
		Code   int
	}
	if os.Getenv("SUDO_USER") == "" {
		fmt.Fprintln(os.Stderr, "permission denied")
		os.Exit(1)
	}
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", "/host/control")
	if err == nil {
		err = json.NewEncoder(conn).Encode(append([]string{filepath.Base(os.Args[0])}, os.Args[1:]...))
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(2)
	}
	fmt.Print(reply.Output)
	os.Exit(reply.Code)
}
