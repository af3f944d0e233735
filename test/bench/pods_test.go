package bench_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// BenchmarkLargestPods reports the plugin's peak memory while it fetches three Pods at once, in ten rounds. The
// Pods are just within the limits of the podview cache, or over them.
func BenchmarkLargestPods(b *testing.B) {
	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	for _, c := range []struct{ name, fields, says string }{
		{"650000-empty-args", `"args": ` + list(`""`, 650_000), "over the limit"},
		{"99000-args", `"args": ` + list(`"17-bytes-in-each."`, 99_000), "<nil>"},
		{"99000-variables", `"env": ` + list(`{"name":"NINE_LONG"}`, 99_000), "<nil>"},
		{"9MB-of-escapes", `"args": ["` + strings.Repeat(`\u0001`, 1_500_000) + `"]`, "over the limit"},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := apitest.New(b)
			plugin := newSide(b, func(dir string) *exec.Cmd {
				return exec.Command(tools.Built("nri-envfile"),
					append([]string{"run", "--nri-socket", dir + "/nri.sock", "--kubelet-dir", dir, "--listen", "127.0.0.1:0"}, server.Flags()...)...)
			})
			endpoint, err := node.FindEndpoint(plugin.process.Log)
			must(b, err)
			must(b, endpoint.AwaitReady())
			idle := plugin.mebibytes("VmHWM")
			for i := range 3 {
				// The pod-wide annotation does not cover an init container, so the plugin needs only the Pod to answer.
				server.Put(fmt.Sprint(i), fmt.Sprintf(`{"metadata": {"uid": "%d"}, "spec": {"initContainers": [{"name": "init", %s}]}}`, i, c.fields))
			}
			for round := range 10 {
				var pods []*api.PodSandbox
				for i := range 3 {
					pods = append(pods, &api.PodSandbox{
						Id: fmt.Sprint(round, "-", i), Uid: fmt.Sprint(i), Namespace: "default", Name: fmt.Sprint(i), Annotations: map[string]string{"envfile.nri": "config/a"},
					})
					must(b, plugin.nri.RunPodSandbox(b.Context(), &api.RunPodSandboxRequest{Pod: pods[i]}))
				}
				for _, pod := range pods {
					must(b, tools.Until(func() error {
						_, err := plugin.nri.CreateContainer(b.Context(), &api.CreateContainerRequest{Pod: pod, Container: &api.Container{Id: pod.GetId(), Name: "init"}})
						if got := fmt.Sprint(err); !strings.Contains(got, c.says) {
							return fmt.Errorf("got %s, want %q", got, c.says)
						}
						return nil
					}))
				}
			}
			peak := plugin.mebibytes("VmHWM")
			report(b, map[string]float64{"x-idle": peak / idle, "peak-resident-MiB": peak, "peak-anonymous-MiB": peak - plugin.mebibytes("RssFile")})
		})
	}
}
