package cluster

import (
	"errors"
	"syscall"
	"time"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Outages stop a part of a node while a function runs. Containers keep running. The part is started
// again even if the function ends its test, and a method returns once the part answers.
type Outages interface {
	// WithoutRuntime stops containerd.
	WithoutRuntime(during func()) error
	// WithoutAPIServer stops the API server, which only the first node has.
	WithoutAPIServer(during func()) error
	// WithDistantAPIServer slows the kubelet's requests, and those of pods that use the port.
	// kind does not support it.
	WithDistantAPIServer(roundTrip time.Duration, during func(port string)) error
}

func outage(stop func() error, during func(), start func() error) (err error) {
	defer func() { err = errors.Join(err, start()) }()
	if err = stop(); err == nil {
		during()
	}
	return err
}

func awaitAPIServer(up bool) error {
	return tools.Until(func() error {
		_, err := tools.Run("kubectl", "get", "--raw=/readyz")
		switch {
		case up:
			return err
		case err == nil:
			return errors.New("the API server still answers")
		}
		return nil
	})
}

func (l *local) WithoutRuntime(during func()) error {
	return outage(func() error {
		l.runtime.Containerd.Stop(syscall.SIGTERM)
		return nil
	}, during, l.runtime.Start)
}

// WithoutAPIServer restarts the controllers too, as the loss of their leader's lease does on a real cluster.
// Otherwise their watches could lag for a minute, and they could consider the node dead in a later test.
func (l *local) WithoutAPIServer(during func()) error {
	return outage(func() error {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			l.processes[program].Stop(syscall.SIGKILL)
		}
		return nil
	}, during, func() error {
		startErr := l.start("kube-apiserver", apiServerFlags()...)
		awaitErr := awaitAPIServer(true)
		controllersErr := l.startControllers()
		return errors.Join(startErr, awaitErr, controllersErr)
	})
}

func (k kindNode) WithoutRuntime(during func()) error {
	return outage(k.step("systemctl", "stop", "containerd"), during, k.step("systemctl", "start", "containerd"))
}

func (k kindNode) WithoutAPIServer(during func()) error {
	const manifest, aside = "/etc/kubernetes/manifests/kube-apiserver.yaml", "/etc/kubernetes/kube-apiserver.yaml"
	return outage(func() error {
		_, err := k.Exec("mv", manifest, aside)
		return errors.Join(err, awaitAPIServer(false))
	}, during, func() error {
		_, err := k.Exec("mv", aside, manifest)
		return errors.Join(err, awaitAPIServer(true))
	})
}

func (k kindNode) step(command ...string) func() error {
	return func() error {
		_, err := k.Exec(command...)
		return err
	}
}
