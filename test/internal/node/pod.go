package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
	core "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// A Pod is a running sandbox, with its emptyDirs where the kubelet would put them. Of the Pod API it
// knows annotations, emptyDirs, mounts, commands, literal env and runAsUser.
type Pod struct {
	Spec *core.Pod
	UID  string

	node     *Node
	id       string
	config   *cri.PodSandboxConfig
	attempts atomic.Uint32
}

func namespaces() *cri.NamespaceOption {
	return &cri.NamespaceOption{Network: cri.NamespaceMode_NODE, Pid: cri.NamespaceMode_CONTAINER}
}

// RunSandbox starts a pod without any of its containers.
func (n *Node) RunSandbox(spec *core.Pod) (*Pod, error) {
	p := &Pod{Spec: spec, UID: strings.ToLower(rand.Text()), node: n}
	p.config = &cri.PodSandboxConfig{
		Metadata:     &cri.PodSandboxMetadata{Name: spec.Name, Namespace: "default", Uid: p.UID},
		Annotations:  spec.Annotations,
		LogDirectory: n.Path("logs/" + p.UID),
		Linux:        &cri.LinuxPodSandboxConfig{SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaces()}},
	}
	logDirErr := os.MkdirAll(p.config.LogDirectory, 0o700)
	podDirErr := os.MkdirAll(p.dir(), 0o750)
	hostsErr := os.WriteFile(p.dir()+"/etc-hosts", nil, 0o644)
	err := errors.Join(logDirErr, podDirErr, hostsErr)
	for _, volume := range spec.Spec.Volumes {
		err = errors.Join(err, p.makeVolume(volume))
	}
	if err != nil {
		return nil, err
	}
	sandbox, err := n.CRI.RunPodSandbox(context.Background(), &cri.RunPodSandboxRequest{Config: p.config})
	p.id = sandbox.GetPodSandboxId()
	return p, err
}

func (p *Pod) dir() string { return filepath.Join(p.node.KubeletDir, "pods", p.UID) }

// Path returns where VOLUME/PATH of an emptyDir is on the node.
func (p *Pod) Path(path string) string {
	return filepath.Join(p.dir(), "volumes/kubernetes.io~empty-dir", path)
}

func (p *Pod) makeVolume(volume core.Volume) error {
	if volume.EmptyDir == nil {
		return fmt.Errorf("volume %s: only emptyDir is supported without a kubelet", volume.Name)
	}
	dir := p.Path(volume.Name)
	err := errors.Join(os.MkdirAll(dir, 0o750), os.Chmod(dir, 0o777))
	if err == nil && volume.EmptyDir.Medium == core.StorageMediumMemory {
		err = unix.Mount("tmpfs", dir, "tmpfs", 0, "")
	}
	return err
}

// Init runs the init containers to their end, in order.
func (p *Pod) Init() error {
	for _, spec := range p.Spec.Spec.InitContainers {
		if _, err := p.Run(spec.Name); err != nil {
			return err
		}
	}
	return nil
}

// Run runs one of the pod's containers to its end, and returns its output.
func (p *Pod) Run(name string) (string, error) {
	c, err := p.Start(name)
	if err != nil {
		return "", err
	}
	return c.Wait()
}

// Start creates and starts one of the pod's containers. The error is a [*CreateError] or a [*StartError].
func (p *Pod) Start(name string) (*Container, error) {
	c, err := p.Create(name)
	if err != nil {
		return nil, err
	}
	return c, c.Start()
}

// Create creates one of the pod's containers, as a new attempt each time.
func (p *Pod) Create(name string) (*Container, error) {
	all := slices.Concat(p.Spec.Spec.InitContainers, p.Spec.Spec.Containers)
	i := slices.IndexFunc(all, func(c core.Container) bool { return c.Name == name })
	config := p.containerConfig(all[i])
	created, err := p.node.CRI.CreateContainer(context.Background(), &cri.CreateContainerRequest{PodSandboxId: p.id, Config: config, SandboxConfig: p.config})
	if err != nil {
		return nil, &CreateError{err}
	}
	return &Container{created.GetContainerId(), p.node.CRI, filepath.Join(p.config.LogDirectory, config.LogPath)}, nil
}

func (p *Pod) containerConfig(spec core.Container) *cri.ContainerConfig {
	attempt := p.attempts.Add(1)
	config := &cri.ContainerConfig{
		Metadata: &cri.ContainerMetadata{Name: spec.Name, Attempt: attempt},
		Image:    &cri.ImageSpec{Image: spec.Image},
		Command:  spec.Command,
		Args:     spec.Args,
		LogPath:  fmt.Sprint(attempt, ".log"),
		Mounts:   []*cri.Mount{{HostPath: p.dir() + "/etc-hosts", ContainerPath: "/etc/hosts"}},
		Linux:    &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{NamespaceOptions: namespaces()}},
	}
	for _, v := range spec.Env {
		config.Envs = append(config.Envs, &cri.KeyValue{Key: v.Name, Value: []byte(v.Value)})
	}
	for _, mount := range spec.VolumeMounts {
		config.Mounts = append(config.Mounts, &cri.Mount{HostPath: p.Path(mount.Name), ContainerPath: mount.MountPath, Readonly: mount.ReadOnly})
	}
	if security := p.Spec.Spec.SecurityContext; security != nil && security.RunAsUser != nil {
		config.Linux.SecurityContext.RunAsUser = &cri.Int64Value{Value: *security.RunAsUser}
	}
	return config
}
