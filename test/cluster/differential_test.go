package cluster_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// twinsPerPod is how many random containers share a pod, and so the cost of starting one.
const twinsPerPod = 15

// testDifferential makes each random container twice, with ConfigMaps and with files. The twins must
// agree, and the model that the unit tests use must predict both, refusals included.
func testDifferential(s space, pods int) {
	link, err := s.CoreV1().Services(s.Namespace).Create(s.Context(), &core.Service{
		ObjectMeta: meta.ObjectMeta{Name: "link"}, Spec: core.ServiceSpec{Ports: []core.ServicePort{{Port: 80}}},
	}, meta.CreateOptions{})
	must(s, err)
	linked := s.modelNode(link)
	unlinked := linked
	unlinked.Links = maps.Clone(linked.Links)
	maps.DeleteFunc(unlinked.Links, func(name, _ string) bool { return strings.HasPrefix(name, "LINK_") })

	var refused atomic.Int64
	s.Cleanup(func() {
		s.Logf("%d of %d containers are refused", refused.Load(), pods*twinsPerPod)
		if int(refused.Load())*10 >= pods*twinsPerPod {
			s.Error("want under one in ten")
		}
	})
	for pod := range pods {
		s.parallel(strconv.Itoa(pod), func(s space) {
			links := pod%2 == 0
			refused.Add(s.compareTwins(pod, links, map[bool]resolvetest.Node{true: linked, false: unlinked}[links]))
		})
	}
}

// modelNode waits until the kubelet knows the Service, and learns from a bare container which links it makes.
func (s space) modelNode(link *core.Service) resolvetest.Node {
	pod := twinPod("bare", true)
	pod.Spec.RestartPolicy = core.RestartPolicyOnFailure
	pod.Spec.InitContainers = []core.Container{cases.Probe("linked", "expect", "LINK_SERVICE_HOST="+link.Spec.ClusterIP)}
	pod.Spec.Containers = []core.Container{cases.Probe("app", "report")}
	s.Create(pod)
	links := s.twinReport(pod.Name, "app").Env
	maps.DeleteFunc(links, func(name, _ string) bool {
		return !strings.HasPrefix(name, "LINK_") && !strings.HasPrefix(name, "KUBERNETES_")
	})
	return resolvetest.Node{
		Defaults: map[string]string{"PATH": "replaced by the image's", "HOSTNAME": pod.Spec.Hostname},
		Image: map[string]string{
			"PATH": "/bin", "FROM_IMAGE": "image", "IMAGE_A": "image-a", "IMAGE_B": "image-b", "IMAGE_EMPTY": "", "IMAGE_REF": "$(IMAGE_A)",
		},
		Entrypoint: []string{"/bin/probe"},
		Links:      links,
	}
}

// compareTwins runs one pair of pods, and returns how many containers were refused.
func (s space) compareTwins(number int, links bool, model resolvetest.Node) (refused int64) {
	native, injected := twinPod(fmt.Sprint("maps-", number), links), twinPod(fmt.Sprint("files-", number), links)
	all, files := map[string]resolvetest.Case{}, map[string]string{}
	for i := range twinsPerPod {
		seed := number*twinsPerPod + i
		name, c := fmt.Sprint("seed-", seed), resolvetest.Random(uint64(seed))
		annotation, texts := c.Annotate(name)
		maps.Copy(files, texts)
		all[name], injected.Annotations["envfile.nri/"+name] = c, annotation
		native.Spec.Containers = append(native.Spec.Containers, s.twinContainer(name, c.Native()))
		injected.Spec.Containers = append(injected.Spec.Containers, s.twinContainer(name, c))
	}
	injected.Spec.InitContainers = []core.Container{cases.Writer("writer", files)}
	s.Create(native)
	s.Create(injected)

	for name, c := range all {
		want, predicted := s.twinReport(native.Name, name), model.Run(c.Native())
		if diff := cmp.Diff(want, images.Report{Env: predicted.Vars(), Args: predicted.Args[2:]}); diff != "" {
			s.Errorf("%s: %+v (-kubelet +model):\n%s", name, c, diff)
		}
		if _, err := model.Inject(s.Context(), c, s.TempDir()); err != nil {
			refused++
			_, advice, _ := strings.Cut(err.Error(), "; ")
			s.await(injected.Name, name, func(status core.ContainerStatus) bool {
				return status.State.Waiting != nil && tools.Contains(status.State.Waiting.Message, "envfile: Unsupported: ", advice) == nil
			})
			continue
		}
		if diff := cmp.Diff(want, s.twinReport(injected.Name, name)); diff != "" {
			s.Errorf("%s: %+v (-ConfigMaps +files):\n%s", name, c, diff)
		}
	}
	return refused
}

// twinReport returns what a container saw, less the HOME that runc adds.
func (s space) twinReport(pod, container string) (report images.Report) {
	s.Helper()
	s.output(pod, container, func(log string) (err error) {
		report, err = images.ParseReport(log)
		return err
	})
	delete(report.Env, "HOME")
	return report
}
