package cluster

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

// WithDistantAPIServer makes the kubelet reach the API server through a relay, which adds roundTrip to each
// round trip. during gets the relay's port, which is on the address of the API server's Service.
func (l *local) WithDistantAPIServer(roundTrip time.Duration, during func(port string)) error {
	listener, err := net.Listen("tcp", apiServiceIP+":0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go relay(listener, roundTrip/2)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return outage(func() error {
		direct, err := os.ReadFile(os.Getenv("KUBECONFIG"))
		const kubeconfig = dir + "/distant.kubeconfig"
		distant := strings.Replace(string(direct), "https://127.0.0.1", "https://"+listener.Addr().String(), 1)
		l.processes["kubelet"].Stop(syscall.SIGTERM)
		writeErr := writeFiles(map[string]string{kubeconfig: distant})
		startErr := l.startKubeletWith(kubeconfig)
		return errors.Join(err, writeErr, startErr)
	}, func() { during(port) }, l.RestartKubelet)
}

func (kindNode) WithDistantAPIServer(time.Duration, func(string)) error {
	return errors.New("only the local cluster can move its API server away")
}

func relay(listener net.Listener, delay time.Duration) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", "127.0.0.1:443")
		if err != nil {
			client.Close()
			continue
		}
		go copyLate(server, client, delay)
		go copyLate(client, server, delay)
	}
}

// copyLate forwards each read after the delay, and keeps reading meanwhile, like a network with latency.
func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 4096)
	defer close(wire)
	go func() {
		defer to.Close()
		for p := range wire {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // If that end is gone, the copy in the other direction closes the source.
		}
	}()
	for {
		data := make([]byte, 16<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		wire <- packet{data[:n], time.Now().Add(delay)}
	}
}
