package source_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

func TestReasons(t *testing.T) {
	failing := func(err error) envfile.Options {
		return envfile.Options{Format: envfile.Compose, Lookup: func(string) (string, bool, error) { return "", false, err }}
	}
	for _, c := range []struct {
		input   string
		request envfile.Options
		want    string
	}{
		{"A='", envfile.Options{}, "ParseError: v/f:1:3: "},
		{`{"-a":1}`, envfile.Options{}, "ParseError: v/f:1:2: "},
		{"A=1", envfile.Options{Format: envfile.Dir}, "ParseError: v/f: format dir"},
		{"{}", envfile.Options{Select: "/a"}, "KeyNotFound: v/f:1:1: "},
		{"A=1\nB=2", envfile.Options{MaxVars: 1}, "TooLarge: v/f:2:1: "},
		{"A=$B", failing(fault.New(fault.PodUnavailable, "no answer")), "PodUnavailable: no answer"},
		{"A=$B", failing(errors.New("foreign")), "Internal: an unexpected"},
	} {
		_, err := source.Parse("v/f", source.Content{Data: []byte(c.input)}, c.request)
		if err == nil || !strings.HasPrefix(err.Error(), "envfile: "+c.want) {
			t.Errorf("%q: got %v; want %s", c.input, err, c.want)
		}
	}
}

func renamed(rename source.Rename, keys ...string) (names []string, err error) {
	content := source.Content{IsDir: true}
	for _, key := range keys {
		content.Files = append(content.Files, envfile.File{Name: key})
	}
	vars, err := source.Parse("v/d", content, envfile.Options{AnyName: true})
	if err != nil {
		return nil, err
	}
	err = rename.Apply("v/d", vars, func(name string, _ envfile.Var) error {
		names = append(names, name)
		return nil
	})
	return names, err
}

func TestRename(t *testing.T) {
	got, err := renamed(source.Rename{TrimPrefix: "app.", Uppercase: true, Prefix: "x_"}, "app.db-host1", "APP.b", "-zürich=", "app.app.c")
	if diff := cmp.Diff([]string{"x_DB_HOST1", "x_APP_B", "x__Z_RICH_", "x_APP_C"}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for _, c := range []struct {
		rename source.Rename
		keys   []string
		want   string
	}{
		{source.Rename{Uppercase: true}, []string{"a-b", "A_B"}, "Conflict: v/d/A_B: this key and that of v/d/a-b"},
		{source.Rename{TrimPrefix: "x"}, []string{"a", "xa"}, "Conflict"},
		{source.Rename{TrimPrefix: "a"}, []string{"a"}, "ParseError: v/d/a: after renaming, the name is empty"},
		{source.Rename{TrimPrefix: "a"}, []string{"a-PATH"}, "ParseError"},
		{source.Rename{Prefix: "A"}, []string{"a=secret"}, "ParseError: v/d: "},
	} {
		if _, err := renamed(c.rename, c.keys...); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v %q: got %v; want %s", c.rename, c.keys, err, c.want)
		}
	}
}
