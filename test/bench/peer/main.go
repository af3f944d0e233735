// Command peer is the smallest possible NRI plugin: `peer SOCKET [NAME=VALUE...]` gives every
// container those variables, from memory.
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
)

type peer struct{ adjustment *api.ContainerAdjustment }

// CreateContainer implements [stub.CreateContainerInterface].
func (p peer) CreateContainer(context.Context, *api.PodSandbox, *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	return p.adjustment, nil, nil
}

func main() {
	var p peer
	for _, entry := range os.Args[2:] {
		if p.adjustment == nil {
			p.adjustment = &api.ContainerAdjustment{}
		}
		name, value, _ := strings.Cut(entry, "=")
		p.adjustment.AddEnv(name, value)
	}
	s, err := stub.New(stub.CreateContainerInterface(p), stub.WithPluginName("peer"), stub.WithPluginIdx("90"), stub.WithSocketPath(os.Args[1]))
	if err == nil {
		err = s.Run(context.Background())
	}
	log.Fatal(err)
}
