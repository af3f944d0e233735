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

// A twinKind is a kind of random container.
type twinKind struct {
	random    func(seed uint64) resolvetest.Case
	perPod    int // how many containers share a pod, and so the cost of starting it
	isStandIn bool
}

func ownKeys() twinKind { return twinKind{random: resolvetest.Random, perPod: 15} }

// A pod can have 32 stand-ins, and each of these containers uses up to three.
func standIns() twinKind {
	return twinKind{random: resolvetest.UsualWithSecrets, perPod: 10, isStandIn: true}
}

// testDifferential makes each random container twice: once with ConfigMaps and Secrets, and once with files. These
// twins must agree, and the model that the unit tests use must predict both, including refusals.
func testDifferential(s space, kind twinKind, pods int) {
	link, err := s.CoreV1().Services(s.Namespace).Create(s.Context(), &core.Service{
		ObjectMeta: meta.ObjectMeta{Name: "link"}, Spec: core.ServiceSpec{Ports: []core.ServicePort{{Port: 80}}},
	}, meta.CreateOptions{})
	must(s, err)
	linked := s.modelNode(link)
	unlinked := linked
	unlinked.Links = maps.Clone(linked.Links)
	maps.DeleteFunc(unlinked.Links, func(name, _ string) bool { return strings.HasPrefix(name, "LINK_") })

	var alone, beside refusals
	s.Cleanup(func() {
		s.Logf("refused: %v of the containers without another envFrom, and %v of those with one", &alone, &beside)
		if int(alone.refused.Load()+beside.refused.Load())*10 >= pods*kind.perPod {
			s.Error("want under one in ten")
		}
		if kind.isStandIn && alone.refused.Load()*100 >= alone.cases.Load() {
			s.Error("want under one in a hundred without another envFrom")
		}
	})
	for pod := range pods {
		s.parallel(strconv.Itoa(pod), func(s space) {
			links := pod%2 == 0
			s.compareTwins(kind, pod, links, map[bool]resolvetest.Node{true: linked, false: unlinked}[links], func(c resolvetest.Case) *refusals {
				return map[bool]*refusals{false: &alone, true: &beside}[c.HasOtherEnvFrom()]
			})
		})
	}
}

type refusals struct{ refused, cases atomic.Int64 }

func (r *refusals) String() string { return fmt.Sprintf("%d of %d", r.refused.Load(), r.cases.Load()) }

// modelNode waits until the kubelet knows the Service. It then learns which service link variables the kubelet
// sets, from a container that has no variables of its own.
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

// compareTwins runs one pair of pods, and counts each case in the counter that tally returns for it.
func (s space) compareTwins(kind twinKind, number int, links bool, model resolvetest.Node, tally func(resolvetest.Case) *refusals) {
	native, injected := twinPod(fmt.Sprint("maps-", number), links), twinPod(fmt.Sprint("files-", number), links)
	all, files := map[string]resolvetest.Case{}, map[string]string{}
	for i := range kind.perPod {
		seed := number*kind.perPod + i
		name, c := fmt.Sprint("seed-", seed), kind.random(uint64(seed))
		annotations, texts := c.Annotations(name, name+"-absent-")
		maps.Copy(files, texts)
		maps.Copy(injected.Annotations, annotations)
		for secret, data := range c.Secrets {
			s.createSecret(name+"-real-"+secret, data)
		}
		all[name] = c
		native.Spec.Containers = append(native.Spec.Containers, s.twinContainer(name, c.Native(), name+"-real-"))
		injected.Spec.Containers = append(injected.Spec.Containers, s.twinContainer(name, c, name+"-absent-"))
	}
	injected.Spec.InitContainers = []core.Container{cases.Writer("writer", files)}
	s.Create(native)
	s.Create(injected)

	for name, c := range all {
		want, predicted := s.twinReport(native.Name, name), model.Run(c.Native())
		if diff := cmp.Diff(want, images.Report{Env: predicted.Vars(), Args: predicted.Args[2:]}); diff != "" {
			s.Errorf("%s: %+v (-kubelet +model):\n%s", name, c, diff)
		}
		tally(c).cases.Add(1)
		if _, err := model.Inject(s.Context(), c, s.TempDir()); err != nil {
			tally(c).refused.Add(1)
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
	s.Kubectl("delete", "pods", injected.Name, native.Name, "--wait=false") // The kubelet would retry refused containers forever.
}

// twinReport returns what a container saw, without the HOME that runc adds.
func (s space) twinReport(pod, container string) (report images.Report) {
	s.Helper()
	s.output(pod, container, func(log string) (err error) {
		report, err = images.ParseReport(log)
		return err
	})
	delete(report.Env, "HOME")
	return report
}
