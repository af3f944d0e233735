package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Each row of the table in docs/migrating.md must give a container what the Secret gave it.
func testMovingFromASecret(s space) {
	rows := regexp.MustCompile("(?m)^\\| `(env.*)` \\| `(env.*)` \\|$").FindAllStringSubmatch(require.Read(s, tools.Repo("docs/migrating.md")), -1)
	if len(rows) != 3 {
		s.Fatalf("the table has %d rows", len(rows))
	}
	data := map[string]string{"USER": "otter", "PASSWORD": "it's \"$HOME\" #1\n"}
	_, err := s.CoreV1().Secrets(s.Namespace).Create(s.Context(), &core.Secret{ObjectMeta: meta.ObjectMeta{Name: "db"}, StringData: data}, meta.CreateOptions{})
	file, marshalErr := json.Marshal(data)
	must(s, errors.Join(err, marshalErr))
	for i, row := range rows {
		s.parallel(fmt.Sprint(i), func(s space) {
			before := cases.Case{Name: fmt.Sprint("secret-", i)}.Pod()
			must(s, yaml.UnmarshalStrict([]byte(row[1]), &before.Spec.Containers[0]))
			after := cases.Case{Name: fmt.Sprint("file-", i), Annotation: row[2], Files: map[string]string{"db.json": string(file)}}.Pod()
			for _, pod := range []*core.Pod{before, after} {
				app := &pod.Spec.Containers[0]
				app.Env = append(app.Env, core.EnvVar{Name: "USER", Value: "own"}, core.EnvVar{Name: "COPY", Value: "$(PASSWORD)$(DB_PASSWORD)$(PW)"})
				pod.Spec.Hostname = "same"
				s.Create(pod)
			}
			want, got := s.twinReport(before.Name, "app"), s.twinReport(after.Name, "app")
			must(s, tools.Contains(got.Env["COPY"], data["PASSWORD"]))
			if diff := cmp.Diff(want, got); diff != "" {
				s.Errorf("-Secret +file:\n%s", diff)
			}
		})
	}
}
