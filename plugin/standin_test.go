package plugin_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

const (
	policyGuard = "downward-api/nri-envfile-guard"
	dbKey       = "envfile.nri/secret.db"
	wholeDB     = `"envFrom": [{"secretRef": {"name": "db.envfile.nri", "optional": true}}]`
)

// keyRef returns an item of env that takes a key of a Secret. One that the policy has renamed is optional.
func keyRef(variable, secret, key string) string {
	return fmt.Sprintf(`{"name": %q, "valueFrom": {"secretKeyRef": {"name": %q, "key": %q, "optional": %t}}}`,
		variable, secret, key, strings.HasSuffix(secret, ".envfile.nri"))
}

func envOf(items ...string) string { return `"env": [` + strings.Join(items, ", ") + `]` }

// standInPod returns the guarded app of a pod in which v/a stands in for the Secret db.
func (n *node) standInPod(server *apitest.Server, name, file, appFields string) *api.CreateContainerRequest {
	putPod(server, name, ", "+appFields)
	r := guard(n.pod(name, "", file), policyGuard)
	r.Pod.Annotations[dbKey] = "v/a"
	return r
}

func TestStandIns(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	const file, placeholder = `{"user": "u", "password": "` + canary + `", "MODE": "file"}`, "replaced-by-nri-envfile-7f3a"
	user := keyRef("USER", "db.envfile.nri", "user")
	ownKey := func(value string) map[string]string { return map[string]string{"envfile.nri/app": value} }
	for name, c := range map[string]struct {
		app         string
		annotations map[string]string
		shown       []string
		want        string
	}{
		"one key":       {app: envOf(user), want: "[USER=u] [/app] marked"},
		"a reference":   {app: envOf(user, `{"name": "URL", "value": "$(USER)@db"}`), shown: []string{"URL=$(USER)@db"}, want: "[USER=u URL=u@db] [/app] marked"},
		"optional":      {app: envOf(keyRef("PORT", "db.optional.envfile.nri", "port")), want: "[] [/app] marked"},
		"a placeholder": {app: envOf(keyRef("USER", "db", "user")), shown: []string{"USER=" + placeholder}, want: "[USER=u] [/app] marked"},
		"a real Secret": {app: envOf(keyRef("USER", "db", "user")), shown: []string{"USER=old"}, want: "[USER=u] [/app] marked"},
		"select and rename": {
			app: envOf(keyRef("U", "db.envfile.nri", "DB_USER")), want: "[U=u] [/app] marked",
			annotations: map[string]string{dbKey: "envFrom: [{uppercase: true, prefix: DB_, fileRef: {volumeName: v, path: a}}]"},
		},
		"a missing key": {
			app:  envOf(keyRef("PW", "db.envfile.nri", "Password")),
			want: `KeyNotFound: v/a: no key Password, which the variable PW takes from the Secret db; check its name, or add it to the file (did you mean "password"?)`,
		},
		"a placeholder that the file lacks": {
			app: `"envFrom": [{"secretRef": {"name": "db"}}]`, shown: []string{"user=" + placeholder, "port=" + placeholder},
			want: "KeyNotFound: port: it holds the placeholder",
		},
		"a real Secret's key that the file lacks": {
			app: `"env": [{"name": "PORT", "valueFrom": {"secretKeyRef": {"name": "db", "key": "port", "optional": true}}}]`, shown: []string{"PORT=" + canary},
			want: "Unsupported: stand-in: the files lack the optional key port, and PORT may have its value from the Secret db itself",
		},
		"such a key beside a placeholder": {
			app:   envOf(keyRef("USER", "db", "user"), `{"name": "PORT", "valueFrom": {"secretKeyRef": {"name": "db", "key": "port", "optional": true}}}`),
			shown: []string{"USER=" + placeholder, "PORT=" + canary},
			want:  "Unsupported: stand-in: the files lack the optional key port, and PORT may have its value from the Secret db itself",
		},
		"a later envFrom": {
			app: strings.Replace(wholeDB, "}}]", "}}, {}]", 1), shown: []string{"MODE=later"},
			want: "Unsupported: v/a:1: the container has another value for MODE, which may come from a later item of its envFrom",
		},
		"a later envFrom without the name": {
			app: strings.Replace(wholeDB, "}}]", "}}, {}]", 1), shown: []string{"MODE=later"}, annotations: map[string]string{dbKey: "v/b"},
			want: "[MODE=later USER=own] [/app] marked",
		},
		"a missing file, for an optional key": {
			app: envOf(keyRef("PORT", "db.optional.envfile.nri", "port")), annotations: map[string]string{dbKey: "v/none"}, want: "FileNotFound: v/none",
		},
		"precedence": {app: envOf(user), annotations: map[string]string{dbKey: long("precedence: file")}, want: "a stand-in has the precedence of its Secret"},
		"onConflict": {app: envOf(user), annotations: map[string]string{dbKey: long("onConflict: keep")}, want: "remove onConflict"},
		"expand":     {app: envOf(user), annotations: map[string]string{dbKey: long("expand: false")}, want: "remove expand"},
		"a denied name": {
			app: envOf(keyRef("NVIDIA_VISIBLE_DEVICES", "db.envfile.nri", "user")), want: "Denied: v/a:1: NVIDIA_VISIBLE_DEVICES matches",
		},

		"its own key loses to env": {app: envOf(user), annotations: ownKey("v/b"), want: "[USER=u] [/app] marked"},
		"unless the file wins":     {app: envOf(user), annotations: ownKey("{precedence: file, envFrom: [v/b]}"), want: "[USER=own] [/app] marked"},
		"or a conflict fails":      {app: envOf(user), annotations: ownKey("{onConflict: fail, envFrom: [v/b]}"), want: "Conflict: v/b:1"},
		"compose sees the stand-in": {
			app: envOf(user), annotations: ownKey("envFrom: [{fileRef: {volumeName: v, path: c, format: compose}}]"), want: "[USER=u GREETING=hi-u] [/app] marked",
		},
		"but not through a reference": {
			app: envOf(keyRef("U", "db.envfile.nri", "user"), `{"name": "USER", "value": "$(U)"}`), shown: []string{"USER=$(U)"},
			annotations: ownKey("envFrom: [{fileRef: {volumeName: v, path: c, format: compose}}]"), want: "Unsupported: v/c: it refers to USER",
		},

		"no container names it":   {app: envOf(keyRef("USER", "other", "user")), annotations: map[string]string{dbKey: "no/such"}, want: "[] [/app]"},
		"none":                    {app: envOf(keyRef("USER", "db", "user")), annotations: ownKey("none"), shown: []string{"USER=old"}, want: "[USER=old] [/app]"},
		"the pod's none":          {app: envOf(user), annotations: map[string]string{"envfile.nri": "none"}, want: "[USER=u] [/app] marked"},
		"none after the renaming": {app: envOf(user), annotations: ownKey("none"), want: "InvalidAnnotation: " + dbKey + ": a reference of the container was renamed"},
		"another was renamed":     {app: envOf(user, keyRef("K", "api.envfile.nri", "k")), want: "InvalidAnnotation: envfile.nri/secret.api: a reference"},
		"a list copied from another pod": {
			app: envOf(user), annotations: map[string]string{"status.envfile.nri/no-stand-in": "app"}, want: "[USER=u] [/app] marked",
		},
		"a static pod": {app: envOf(user), annotations: map[string]string{"kubernetes.io/config.source": "file"}, want: "a static pod cannot name a Secret"},
		"a name like a renamed one": {
			app: envOf(user), annotations: map[string]string{"envfile.nri/secret.db.optional": "v/a"}, want: "no file can stand in for a Secret of this name",
		},
		"a key in the plural": {app: envOf(user), annotations: map[string]string{"envfile.nri/secrets.db": "v/a"}, want: "write " + dbKey + " "},
		"2,048 items":         {app: envOf(user + strings.Repeat(", "+user, 2047)), want: "[USER=u] [/app] marked"},
		"2,049 items":         {app: envOf(user + strings.Repeat(", "+user, 2048)), want: "TooLarge: " + dbKey + ": a pod with a stand-in is over the limit of 2,048 items"},
		"32 stand-ins":        {app: envOf(user), annotations: standIns(31), want: "[USER=u] [/app] marked"},
		"33 stand-ins":        {app: envOf(user), annotations: standIns(32), want: "over the limit of 32 stand-ins"},
		"33 sources": {
			app: envOf(user), annotations: ownKey("v/b" + strings.Repeat(", v/b", 31)), want: "TooLarge: " + dbKey + ": over the limit of 32 sources",
		},
	} {
		name = strings.NewReplacer(" ", "-", "'", "", ",", "").Replace(name)
		r := n.standInPod(server, name, file, c.app)
		n.write(name, "b", "USER=own")
		n.write(name, "c", "GREETING=hi-${USER}")
		maps.Copy(r.Pod.Annotations, c.annotations)
		r.Container.Env = c.shown
		n.expect(r, c.want)
	}
	awaitEvent(t, server, "{Normal EnvInjected Container app got 1 variable from v/a: USER; last changed at 20")
}

// The container had no such variable, so nothing of its own is overridden.
func TestAKeyThatWinsOverAStandInIsReportedOnce(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	r := n.standInPod(server, "a", "USER=stand-in", wholeDB)
	r.Pod.Annotations["envfile.nri/app"] = "v/b"
	n.write("a", "b", "USER=own")
	n.expect(r, "[USER=own] [/app] marked")
	awaitEvent(t, server, "{Normal EnvInjected Container app got 1 variable from v/a, v/b: USER; last changed at 20")
}

func standIns(count int) map[string]string {
	annotations := map[string]string{}
	for i := range count {
		annotations[fmt.Sprint("envfile.nri/secret.s", i)] = "v/a"
	}
	return annotations
}

func TestOnlyContainersThatNameTheSecretAreServed(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	// The creator wrote only the container plain, so a webhook has added the others.
	server.Put("a", `{"metadata": {"uid": "a", "managedFields": [{"fieldsV1": {"f:spec": {"f:containers": {"k:{\"name\":\"plain\"}": {"f:name": {}}}}}}]},
		"spec": {"initContainers": [{"name": "init", `+wholeDB+`}, {"name": "sidecar", "restartPolicy": "Always", `+wholeDB+`}],
		"containers": [{"name": "plain"}, {"name": "added", `+wholeDB+`}, {"name": "proxy"}]}}`)
	const served, untouched = "[A=1] [/app] marked", "[] [/app]"
	for container, want := range map[string]string{"init": served, "sidecar": served, "added": served, "plain": untouched, "proxy": untouched} {
		r := n.pod("a", "", "A=1")
		r.Pod.Annotations[dbKey], r.Container.Name = "v/a", container
		n.expect(r, want)
	}
}

func TestAStandInIsOnlyForVariables(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	for name, c := range map[string]struct{ field, want string }{
		"volume":    {`"volumes": [{"name": "creds", "secret": {"secretName": "db"}}]`, "the volume creds names this Secret too"},
		"projected": {`"volumes": [{"name": "all", "projected": {"sources": [{}, {"secret": {"name": "db"}}]}}]`, "the volume all names this Secret too"},
		"csi":       {`"volumes": [{"name": "store", "csi": {"nodePublishSecretRef": {"name": "db"}}}]`, "the volume store names this Secret too"},
		"pull":      {`"imagePullSecrets": [{"name": "db"}]`, "imagePullSecrets names this Secret too"},
		"other":     {`"volumes": [{"name": "db", "secret": {"secretName": "db-files"}}], "imagePullSecrets": [{"name": "registry"}]`, "[A=1] [/app] marked"},
	} {
		r := n.standInPod(server, name, "A=1", wholeDB)
		server.Put(name, fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {%s, "containers": [{"name": "app", %s}]}}`, name, c.field, wholeDB))
		n.expect(r, c.want)
	}
}

func TestAStandInWithoutThePod(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	server.Close()
	n.plugin(withView(server))
	const refused = "PodUnavailable: the container needs its Pod, but the API server does not answer"
	for container, want := range map[string]string{"app": refused, "unlisted": refused, "writer": "[] [/app]", "alone": "[] [/app]"} {
		r := n.pod("a", "", "A=1")
		r.Container.Name = container
		r.Pod.Annotations = map[string]string{dbKey: "v/a", "status.envfile.nri/no-stand-in": "agent,writer", "envfile.nri/alone": "none"}
		n.expect(r, want)
	}
}

// Two instances must agree: the one that injects, and one that starts later and must read the Pods first.
func TestRotationOfAStandIn(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	first := n.plugin(withView(server))
	user := keyRef("USER", "db.envfile.nri", "user")
	ownKeys := map[string]string{"strongest": "{onChange: restart, envFrom: [v/b]}", "outranked": "{precedence: file, envFrom: [v/b]}", "outranking": "v/b"}
	for name, c := range map[string]struct{ app, after string }{
		"used":       {envOf(user), "user=new\nother=1"},
		"whole":      {wholeDB, "user=u\nother=1\nadded=1"},
		"appears":    {envOf(keyRef("PORT", "db.optional.envfile.nri", "port")), "user=u\nother=1\nport=1"},
		"strongest":  {envOf(user), "user=new\nother=1"},
		"unused":     {envOf(user), "user=u\nother=2\nadded=1"},
		"replaced":   {envOf(keyRef("other", "db.envfile.nri", "other"), user, keyRef("other", "db.envfile.nri", "user")), "user=u\nother=2"},
		"outranked":  {envOf(user), "user=new\nother=1"},
		"outranking": {envOf(user), "user=u\nother=1"},
		"lost":       {envOf(user), "other=1"},
		"denied":     {wholeDB, "user=u\nother=1\nNVIDIA_VISIBLE_DEVICES=all"},
	} {
		r := n.standInPod(server, name, "user=u\nother=1", c.app)
		r.Pod.Annotations[dbKey] = long("onChange: warn")
		if own := ownKeys[name]; own != "" {
			r.Pod.Annotations["envfile.nri/app"] = own
		}
		n.write(name, "b", "USER=own")
		n.start(r)
		n.write(name, "a", c.after)
		if name == "outranking" {
			n.write(name, "b", "USER=changed")
		}
	}
	missed := n.pod("missed", "", "A=1")
	missed.Pod.Annotations[dbKey] = "v/a"
	putPod(server, "missed", ", "+wholeDB)
	n.run(missed, api.ContainerState_CONTAINER_RUNNING)
	second := n.plugin(withView(server))

	awaitEvent(t, server, "its files have changed: v/a; replace the pod")
	awaitEvent(t, server, "its files have changed: v/a, v/b; the restarter will roll its workload, or say why it cannot; if it says nothing, set")
	awaitEvent(t, server, "its next start would be refused: envfile: KeyNotFound: v/a: no key user, which the variable USER takes from the Secret db")
	awaitEvent(t, server, "its next start would be refused: envfile: Denied: v/a:3")
	until(t, func() error { // The second instance says so of each container that is current.
		return has(fmt.Sprint(strings.Count(fmt.Sprint(server.Events()), "EnvCurrent")), "4")
	})
	second.awaitMetric("missed_containers", 1)
	for _, p := range []*instance{first, second} {
		p.awaitMetric("outdated_containers", 4)
		p.awaitMetric("unreadable_containers", 2)
	}
}

// All keys are held at once, so they count even if the container takes few of them.
func TestTheStandInsOfAContainerShareTheLimitOnKeys(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	for keys, want := range map[int]string{5000: "[A=1 B=1] [/app] marked", 5001: "TooLarge: envfile.nri/secret.api: over the limit of 10,000 variables"} {
		var file strings.Builder
		for i := range keys {
			fmt.Fprintf(&file, "k%d=1\n", i)
		}
		r := n.standInPod(server, fmt.Sprint(keys), file.String(), envOf(keyRef("A", "db.envfile.nri", "k0"), keyRef("B", "api.envfile.nri", "k0")))
		r.Pod.Annotations["envfile.nri/secret.api"] = "v/a"
		n.expect(r, want)
	}
}
