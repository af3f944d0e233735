package plugin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

// The explain package's tests run the same samples offline.
func TestSamples(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	samples, err := resolvetest.Samples()
	must(t, err)
	for i, sample := range samples {
		t.Run(sample.Name, func(t *testing.T) {
			name := fmt.Sprint("sample-", i)
			r := n.pod(name, string(sample.Annotation), "")
			volume := filepath.Join(n.dir, "pods", name, "volumes/kubernetes.io~empty-dir/v")
			must(t, errors.Join(os.Remove(volume+"/a"), os.Chmod(volume, 0o777), resolvetest.WriteFiles(volume, sample.Files)))
			var own []map[string]string
			for name, value := range sample.Env {
				own, r.Container.Env = append(own, map[string]string{"name": name, "value": value}), append(r.Container.Env, name+"="+value)
			}
			env, err := json.Marshal(own)
			must(t, err)
			putPod(server, name, `, "env": `+string(env))

			c, err := n.create(r, "")
			if sample.Refuse != "" {
				must(t, sample.CheckRefusal(fmt.Sprint(err)))
				return
			}
			must(t, err)
			want, got := map[string]string{}, resolvetest.Process{Env: c.GetEnv()}.Vars()
			maps.Copy(want, sample.Env)
			maps.Copy(want, sample.Want)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}
