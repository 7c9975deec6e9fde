package metrics

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ParseAddress reads PORT, :PORT or HOST:PORT. With no host it is loopback, and not every interface as is usual.
func ParseAddress(text string) (string, error) {
	address := text
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 {
		return "", fmt.Errorf("%q is neither a port from 1 to 65535 nor HOST:PORT", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
