package gate

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"google.golang.org/grpc"
)

// A socket is this instance's listener at the shared path. Another instance may replace the file at any time.
type socket struct {
	path     string
	listener net.Listener
	file     os.FileInfo // Identifies the socket: its inode is not reused while the listener is open.
}

// held reports whether the file at the path is this instance's socket.
func (s *socket) held() bool {
	if s.listener == nil {
		return false
	}
	now, err := os.Lstat(s.path)
	return err == nil && os.SameFile(s.file, now)
}

// take puts a new socket in the place of whatever is at the path. The kubelet sees a new file, and
// registers the driver again.
func (s *socket) take(server *grpc.Server) error {
	s.release()
	// The kubelet ignores a name that starts with a dot:
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/pluginmanager/pluginwatcher/plugin_watcher.go
	dir := filepath.Dir(s.path)
	hidden := filepath.Join(dir, ".envfile-"+rand.Text()[:7])
	listener, err := net.Listen("unix", hidden)
	if err != nil {
		return withoutHiddenName(s.path, err)
	}
	file, err := expose(hidden, s.path)
	if err != nil {
		listener.Close()
		return withoutHiddenName(s.path, err)
	}
	s.listener = listener
	s.file = file
	go server.Serve(listener) //nolint:errcheck // It ends when release closes the listener.
	return nil
}

// expose restricts the socket to its owner, renames it to the path, and returns its file info.
func expose(hidden, path string) (os.FileInfo, error) {
	if err := os.Chmod(hidden, 0o600); err != nil {
		return nil, err
	}
	file, err := os.Lstat(hidden)
	if err != nil {
		return nil, err
	}
	return file, os.Rename(hidden, path)
}

// withoutHiddenName replaces the random name in an error with the path. A failure that repeats then has
// the same text each time, and is logged once.
func withoutHiddenName(path string, err error) error {
	return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
}

// release stops listening. It removes the socket if that is still this instance's, so that the kubelet
// forgets the driver and lets waiting pods be deleted. It may by chance remove a socket that another
// instance has just put there; that instance then makes a new one at its next check.
func (s *socket) release() {
	if s.held() {
		os.Remove(s.path)
	}
	if s.listener != nil {
		s.listener.Close()
		s.listener = nil
	}
}
