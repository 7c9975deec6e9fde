package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// maxJumps ends a ProxyJump that leads to itself.
const maxJumps = 8

// hop is one login on the way to a host.
type hop struct {
	address, user string
	keys          keyring
}

// destination is what is known of a hop before OpenSSH's config has filled in the rest.
type destination struct {
	// names are those that a Host line may call it by, and host is what to dial if no HostName says otherwise.
	names                     []string
	host, port, user, keyFile string
}

// route lists the jump hosts, and then the host. The file is read each time, so that a change needs no restart.
func (c *Client) route(to Host) ([]hop, error) {
	file, err := readOpenSSH(c.configFile, c.config.ConfigFile == "")
	if err != nil && !c.selfSufficient() {
		return nil, err
	}
	last := destination{host: to.IP, user: c.config.User, keyFile: c.config.KeyFile}
	last.names = slices.DeleteFunc([]string{to.Name, to.IP}, func(name string) bool { return name == "" })
	if to.Address != "" {
		if last.host, last.port, err = splitAddress(to.Address); err != nil {
			return nil, err
		}
		last.names = slices.Insert(last.names, 0, last.host)
	}
	if c.config.Port != 0 {
		last.port = cmp.Or(last.port, strconv.Itoa(int(c.config.Port)))
	}
	if len(last.names) == 0 {
		return nil, errNoAddress
	}
	namesForHostName := last.names
	if to.Address != "" { // refit's own address wins, though it may be an alias
		namesForHostName = last.names[:1]
	}
	last.host = cmp.Or(file.hostName(namesForHostName), last.host)

	jumps, err := c.jumpsTo(last, file)
	if err != nil {
		return nil, err
	}
	var route []hop
	for _, d := range append(jumps, last) {
		h, err := d.complete(file)
		if err != nil {
			return nil, err
		}
		route = append(route, h)
	}
	return route, nil
}

var errNoAddress = errors.New("its Node reports no IP address: give it one under addresses")

func (c *Client) jumpsTo(last destination, file openSSH) (jumps []destination, err error) {
	if jump := c.config.Jump; jump != nil {
		d, err := jumpHost(jump.Address, file)
		d.user, d.keyFile = cmp.Or(jump.User, c.config.User), cmp.Or(jump.KeyFile, c.config.KeyFile)
		return []destination{d}, err
	}
	// As with ssh, the first host of a chain may have a chain of its own.
	for chain := file.jumps(last.names); len(chain) > 0; chain = file.jumps(jumps[0].names) {
		for _, text := range slices.Backward(chain) {
			d, err := jumpHost(text, file)
			if err != nil {
				return nil, fmt.Errorf("ProxyJump: %w", err)
			}
			if len(file.value("IdentityFile", d.names)) == 0 {
				d.keyFile = c.config.KeyFile
			}
			jumps = slices.Insert(jumps, 0, d)
		}
		if len(jumps) > maxJumps {
			return nil, fmt.Errorf("ProxyJump leads through more than %d hosts: give the jump host `ProxyJump none`", maxJumps)
		}
	}
	return jumps, nil
}

func jumpHost(text string, file openSSH) (d destination, err error) {
	if at := strings.LastIndex(text, "@"); at >= 0 {
		d.user, text = text[:at], text[at+1:]
	}
	d.host, d.port, err = splitAddress(text)
	d.names = []string{d.host}
	d.host = cmp.Or(file.hostName(d.names), d.host)
	return d, err
}

func (d destination) complete(file openSSH) (h hop, err error) {
	if d.host == "" {
		return h, errNoAddress
	}
	h.address = net.JoinHostPort(d.host, cmp.Or(d.port, file.value("Port", d.names), "22"))
	if err := CheckAddress(h.address); err != nil {
		return h, fmt.Errorf("HostName and Port: %w", err)
	}
	if h.user = cmp.Or(d.user, file.value("User", d.names)); h.user == "" {
		own, err := user.Current()
		if err != nil {
			return h, fmt.Errorf("there is no User for %s, and the worker's own has no name: %w", d.names[0], err)
		}
		h.user = own.Username
	}
	h.keys = keyring{
		keyFile: d.keyFile, identities: file.identityFiles(d.names, d.host, h.user),
		identitiesOnly: strings.EqualFold(file.value("IdentitiesOnly", d.names), "yes"),
	}
	return h, nil
}
