package nriconn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"google.golang.org/protobuf/proto"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

func decodeInto(t *testing.T, sent proto.Message, got message) {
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

func TestOfAContainerThatExistsOnlyAPlaceholdersNameIsDecoded(t *testing.T) {
	const held = "=" + spec.Placeholder
	long := strings.Repeat("A", 1<<20)
	for _, c := range []struct{ sent, want []string }{
		{[]string{"A=secret", "PW" + held + "-7f3a", "B" + held, "C=secret"}, []string{"PW" + held}},
		{[]string{"PW" + held}, []string{"PW" + held}},
		{[]string{"PW" + held, "B" + held, "PW=secret"}, []string{"B" + held}},
		{[]string{"PW" + held, "PW=secret", "URL=pg://" + spec.Placeholder}, nil},
		{[]string{long + held}, []string{fault.Clip(long) + held}},
	} {
		sent, got := &api.Container{Id: "id", Env: c.sent, Mounts: []*api.Mount{{Source: "after"}}}, &api.SynchronizeRequest{}
		decodeInto(t, &api.SynchronizeRequest{Containers: []*api.Container{sent, sent}, More: true}, got)
		sent.Env = c.want
		if !proto.Equal(got, &api.SynchronizeRequest{Containers: []*api.Container{sent, sent}, More: true}) {
			t.Errorf("%.80q: got %.300v", c.sent, got)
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

func TestWhatIsKeptOfSynchronizeIsSmall(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	keys := map[string]string{spec.Key("a"): large, spec.Key("b"): large, "other": large}
	chunk := &api.SynchronizeRequest{
		Pods: []*api.PodSandbox{{Id: "p", Annotations: keys}, {Id: "plain", Annotations: map[string]string{"other": large}}},
		Containers: []*api.Container{
			{Id: "1", PodSandboxId: "p", Annotations: map[string]string{spec.Mark: "1", spec.Digest: large, "other": large}},
			{Id: "2", PodSandboxId: "p", Annotations: map[string]string{spec.Mark: large}},
			{Id: "3", PodSandboxId: "plain", Mounts: slices.Repeat([]*api.Mount{{Source: "/pods/p/etc-hosts"}, {Source: large, Destination: "/proc//nri-envfile-required"}}, 1000)},
		},
	}
	if trim(chunk); proto.Size(chunk) > 1000 {
		t.Errorf("%d bytes: %.1000v", proto.Size(chunk), chunk)
	}
	marked := func(c *api.Container) bool { return spec.IsMarked(c.Annotations, c.Id) }
	guard := chunk.Containers[2].Mounts[maxMounts].Destination
	if len(chunk.Pods[0].Annotations) != 2 || !marked(chunk.Containers[0]) || marked(chunk.Containers[1]) || guard != spec.ShortGuardPath {
		t.Errorf("got %v", chunk)
	}
	for i := range 10 * spec.MaxWatchedKeys {
		keys[spec.Key(fmt.Sprint("debug", i))] = ""
	}
	if got := len(ownAnnotations(keys)); got != spec.MaxWatchedKeys {
		t.Errorf("%d keys", got)
	}
}
