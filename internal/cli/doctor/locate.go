package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/containerd/v2/defaults"
)

// hostRoot is where kubectl debug mounts the node's root directory.
const hostRoot = "/host"

// criSockets returns the sockets to try: the given one, or else those of the usual distributions.
func criSockets(given string) []string {
	if given != "" {
		return []string{given}
	}
	return []string{
		defaults.DefaultAddress,
		"/run/k3s/containerd/containerd.sock", // RKE2 too
		"/run/k0s/containerd.sock",
		"/var/snap/microk8s/common/run/containerd.sock",
		"/run/crio/crio.sock",
	}
}

// enterHost changes the root directory to /host, if the node's files are there and the runtime's socket
// is not found outside it. It returns the options with /host removed from their paths.
//
// Putting /host before each path would not be enough: /var/run is an absolute symbolic link, and the
// runtime reports paths as the node sees them.
//
// If the process may not call chroot, nothing changes, and paths that are given under /host still work.
func enterHost(o Options) Options {
	isHere := func(socket string) bool { return !strings.HasPrefix(socket, hostRoot+"/") && exists(socket) }
	if slices.ContainsFunc(criSockets(o.CRISocket), isHere) || !exists(hostRoot+"/proc/self") {
		return o
	}
	if err := syscall.Chroot(hostRoot); err != nil {
		return o
	}
	for _, path := range []*string{&o.CRISocket, &o.Given.NRISocket, &o.Given.KubeletDir} {
		if strings.HasPrefix(*path, hostRoot+"/") {
			*path = strings.TrimPrefix(*path, hostRoot)
		}
	}
	return o
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findNode returns the first runtime that has containers, or else the first that answers. A node may
// have a socket that is left over, or a second containerd, such as Docker's, that the kubelet does not use.
func findNode(ctx context.Context, sockets []string) (*node, error) {
	var idle *node
	var failures []string
	for _, socket := range sockets {
		n, err := inspect(ctx, socket)
		switch {
		case errors.Is(err, fs.ErrNotExist) && len(sockets) > 1:
		case err != nil:
			failures = append(failures, fmt.Sprintf("cannot use %s: %v", socket, err))
		case len(n.containers) > 0:
			return n, nil
		case idle == nil:
			idle = n
		}
	}
	if idle != nil {
		return idle, nil
	}
	if len(failures) == 0 {
		return nil, errors.New("there is no socket at " + strings.Join(sockets, ", "))
	}
	return nil, errors.New(strings.Join(failures, "; "))
}
