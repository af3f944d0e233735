package nriconn

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"google.golang.org/protobuf/proto"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

func decodeInto(t *testing.T, sent, got proto.Message) {
	t.Helper()
	encoded, err := proto.Marshal(sent)
	if err == nil {
		err = decode(func(into any) error { return proto.Unmarshal(encoded, into.(proto.Message)) }, got)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The texts vary in length, so that the lengths on the wire take one, two and three bytes.
func TestDecodeKeepsWhatTheHooksUse(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func() string {
		return strings.Repeat(string(rune('a'+random.IntN(26))), random.IntN(1<<random.IntN(16)))
	}
	for range 300 {
		pod := &api.PodSandbox{Id: text(), Name: text(), Uid: text(), Namespace: text(), RuntimeHandler: text(), Annotations: map[string]string{text(): text()}}
		c := &api.Container{
			Id: text(), PodSandboxId: text(), Name: text(), State: api.ContainerState_CONTAINER_RUNNING, Annotations: map[string]string{text(): text()},
			Args: []string{text(), "", text()}, Env: []string{text(), text()}, Mounts: []*api.Mount{{Source: text(), Destination: text()}},
		}
		want := &api.CreateContainerRequest{Pod: pod, Container: c}
		sent, got := proto.CloneOf(want), &api.CreateContainerRequest{}
		sent.Pod.Labels, sent.Container.Labels = map[string]string{text(): text()}, map[string]string{text(): text()}
		sent.Container.Linux = &api.LinuxContainer{CgroupsPath: text()}
		if decodeInto(t, sent, got); !proto.Equal(got, want) {
			t.Fatalf("got %.300v, want %.300v", got, want)
		}

		c.Args, c.Env = nil, nil
		chunk := &api.SynchronizeRequest{}
		decodeInto(t, &api.SynchronizeRequest{Pods: []*api.PodSandbox{sent.Pod, sent.Pod}, Containers: []*api.Container{sent.Container}, More: true}, chunk)
		if !proto.Equal(chunk, &api.SynchronizeRequest{Pods: []*api.PodSandbox{pod, pod}, Containers: []*api.Container{c}, More: true}) {
			t.Fatalf("got %.300v", chunk)
		}
	}
}

func TestDecodeCutsListsJustOverTheLimit(t *testing.T) {
	for sent, want := range map[int]int{MaxEntries: MaxEntries, 3 * MaxEntries: MaxEntries + 1} {
		entries, got := slices.Repeat([]string{"a"}, sent), &api.CreateContainerRequest{}
		decodeInto(t, &api.CreateContainerRequest{Container: &api.Container{Args: entries, Env: entries}}, got)
		if len(got.Container.Args) != want || len(got.Container.Env) != want {
			t.Errorf("of %d: %d arguments and %d variables", sent, len(got.Container.Args), len(got.Container.Env))
		}
	}
}

// A field that a hook's type has, and that the filter drops, would be zero in silence.
func TestEveryFieldOfARequestGetsThroughTheFilter(t *testing.T) {
	got := &api.CreateContainerRequest{}
	decodeInto(t, &api.CreateContainerRequest{
		Pod: &api.PodSandbox{Id: "sandbox", Name: "a", Uid: "uid", Namespace: "default", RuntimeHandler: "runsc", Annotations: map[string]string{"k": "v"}},
		Container: &api.Container{
			Id: "id", PodSandboxId: "sandbox", Name: "app", State: api.ContainerState_CONTAINER_CREATED, Args: []string{"/app"}, Env: []string{"A=1"},
			Annotations: map[string]string{spec.Mark: "id", spec.Digest: "v1"}, Mounts: []*api.Mount{{Destination: spec.GuardPath}},
		},
	}, got)
	var check func(name string, value reflect.Value)
	check = func(name string, value reflect.Value) {
		if value.IsZero() {
			t.Errorf("%s is zero", name)
		}
		if value.Kind() == reflect.Struct {
			for field, value := range value.Fields() {
				check(name+"."+field.Name, value)
			}
		}
	}
	check("Request", reflect.ValueOf(*requestOf(got.Pod, got.Container, compat.Current())))
}

func TestTheInventoryIsSmall(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	keys := map[string]string{spec.Key("a"): large, spec.Key("b"): large, "other": large}
	chunk := &api.SynchronizeRequest{
		Pods: []*api.PodSandbox{{Id: "p", Annotations: keys}, {Id: "plain", Annotations: map[string]string{"other": large}}},
		Containers: []*api.Container{
			{Id: "1", PodSandboxId: "p", Env: []string{large}, Args: []string{large}, Annotations: map[string]string{spec.Mark: "1", spec.Digest: large, "other": large}},
			{Id: "2", PodSandboxId: "p", Annotations: map[string]string{spec.Mark: large}},
			{Id: "3", PodSandboxId: "plain", Mounts: slices.Repeat([]*api.Mount{{Source: "/pods/p/etc-hosts"}}, 1000)},
		},
	}
	var node inventory
	node.take(chunk)
	if size := len(fmt.Sprint(node)) + proto.Size(chunk); size > 1000 {
		t.Errorf("%d bytes: %.1000s", size, fmt.Sprint(node))
	}
	if pods, containers := node.annotated(); len(pods) != 1 || len(containers) != 2 || !containers[0].Marked || containers[1].Marked {
		t.Errorf("got %v and %v", pods, containers)
	}
	for i := range 10 * maxKeys {
		keys[spec.Key(fmt.Sprint("debug", i))] = ""
	}
	if got := len(ownAnnotations(keys)); got != maxKeys {
		t.Errorf("%d keys", got)
	}
}
