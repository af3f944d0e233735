package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A CreateError is what a pod shows as CreateContainerError.
type CreateError struct{ error }

// A StartError is what a pod shows as StartError.
type StartError struct{ error }

// An ExitError is from a container that ran and failed.
type ExitError struct{ error }

// A Container is a container that the runtime has created.
type Container struct {
	ID  string
	cri cri.RuntimeServiceClient
	log string
}

// Start starts the container.
func (c *Container) Start() error {
	if _, err := c.cri.StartContainer(context.Background(), &cri.StartContainerRequest{ContainerId: c.ID}); err != nil {
		return &StartError{err}
	}
	return nil
}

// Wait waits for the container's end, and returns its output.
func (c *Container) Wait() (string, error) {
	var status *cri.ContainerStatus
	err := tools.Until(func() error {
		response, err := c.cri.ContainerStatus(context.Background(), &cri.ContainerStatusRequest{ContainerId: c.ID})
		status = response.GetStatus()
		if err == nil && status.GetState() != cri.ContainerState_CONTAINER_EXITED {
			return errors.New("the container has not exited")
		}
		return err
	})
	if err == nil && status.GetExitCode() != 0 {
		err = &ExitError{fmt.Errorf("exit code %d: %s", status.GetExitCode(), c.Output())}
	}
	return c.Output(), err
}

// Output returns what the container has printed so far.
func (c *Container) Output() string {
	var output strings.Builder
	for line := range strings.Lines(tools.ReadLog(c.log)) { // TIME STREAM F|P TEXT, where P is a part of a line
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && fields[2] == "P" {
			output.WriteString(strings.TrimSuffix(fields[3], "\n"))
		} else if len(fields) == 4 {
			output.WriteString(fields[3])
		}
	}
	return output.String()
}

// Report waits for the report of a container that runs the probe.
func (c *Container) Report() (report images.Report, err error) {
	err = tools.Until(func() error {
		report, err = images.ParseReport(c.Output())
		return err
	})
	return report, err
}

// Exec runs a command in the container, as an exec probe does.
func (c *Container) Exec(command ...string) (string, error) {
	response, err := c.cri.ExecSync(context.Background(), &cri.ExecSyncRequest{ContainerId: c.ID, Cmd: command})
	return string(response.GetStdout()), err
}

// Stop stops the container.
func (c *Container) Stop() error {
	_, err := c.cri.StopContainer(context.Background(), &cri.StopContainerRequest{ContainerId: c.ID})
	return err
}

// Remove removes the container.
func (c *Container) Remove() error {
	_, err := c.cri.RemoveContainer(context.Background(), &cri.RemoveContainerRequest{ContainerId: c.ID})
	return err
}

// Inspect returns what `crictl inspect` shows under "info".
func (c *Container) Inspect() (string, error) {
	response, err := c.cri.ContainerStatus(context.Background(), &cri.ContainerStatusRequest{ContainerId: c.ID, Verbose: true})
	return response.GetInfo()["info"], err
}
