package source_test

import (
	"os"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// suggestion returns the name that a refusal suggests, in quotes, or "".
func suggestion(err error) string {
	_, name, _ := strings.Cut(fault.From(err).Detail, "(did you mean ")
	return strings.TrimSuffix(name, "?)")
}

func TestKeyNotFoundNamesATypo(t *testing.T) {
	v := writeFiles(t, vars{
		"env": "DB_PASSWORD=reed\nDB1_URL=reed\nID=reed\nEMPTY=\nc2VjcmV0==", "json": `{"DB_PASSWORD": "reed", "DB1_URL": "reed", "ID": "reed"}`,
		"dir/DB_PASSWORD": "reed", "dir/DB1_URL": "reed", "dir/ID": "reed", "dir/.HIDDEN": "reed",
	})
	for asked, want := range map[string]string{
		"DB_PASWORD": "DB_PASSWORD", "DB_PASSSWORD": "DB_PASSWORD", "DB_PASSWROD": "DB_PASSWORD", "DB_PASSW0RD": "DB_PASSWORD", "db-password": "DB_PASSWORD", "id": "ID",
		"DB_PASS": "", "DB_PASWROD": "", "DB_PASSWORD2": "", "DB2_URL": "", "IP": "", "EMPTZ": "", "c2VjcmVx": "", "HIDDEN": "",
	} {
		for _, path := range []string{"env", "json", "dir"} {
			_, err := load(t, "env: ["+key("P", path, asked, "")+"]", v)
			if !fault.Is(err, fault.KeyNotFound) || strings.Trim(suggestion(err), `"`) != want || strings.Contains(err.Error(), "reed") {
				t.Errorf("%s in %s: got %v, want %q", asked, path, err, want)
			}
			if want != "" && show(load(t, "env: ["+key("P", path, want, "")+"]", v)) != "P=reed" {
				t.Errorf("%s in %s: the suggested key gives no value", want, path)
			}
		}
	}
	if _, err := load(t, "envFrom: [v/env]\nenv: ["+key("P", "env", "DB_PASWORD", "")+"]", v); suggestion(err) != `"DB_PASSWORD"` {
		t.Errorf("a file that is also read whole: got %v", err)
	}
}

func TestKeyThatLiesDeeper(t *testing.T) {
	v := writeFiles(t, vars{"f": `{"data": {"PW": "reed"}}`})
	if _, err := load(t, "env: ["+key("P", "f", "PW", "")+"]", v); !fault.Is(err, fault.KeyNotFound) || !strings.Contains(err.Error(), "set select") {
		t.Errorf("got %v", err)
	}
	if got := show(load(t, "env: ["+key("P", "f", "PW", ", select: /data")+"]", v)); got != "P=reed" {
		t.Errorf("with select: got %q", got)
	}
}

func TestFileNotFoundNamesATypo(t *testing.T) {
	v := writeFiles(t, vars{
		"app.env": "", ".env": "", "dos.env\r": "", "part1.env": "", "config/db.json": "",
		"private/db.json": "", "unlisted/db.json": "", "closed/open/db.json": "",
	})
	must(t, os.Chmod(v.dir+"/config", 0o755), os.Chmod(v.dir+"/private", 0o700), os.Chmod(v.dir+"/unlisted", 0o711), os.Chmod(v.dir+"/closed", 0o700),
		os.Symlink("ap.env", v.dir+"/dangling"), os.Symlink("config", v.dir+"/link"))
	for path, want := range map[string]string{
		"ap.env": `"app.env"`, "App.env": `"app.env"`, "env": `".env"`, "dos.env": `"dos.env\r"`,
		"confg/db.json": `"config"`, "config/db.jsno": `"db.json"`, "link/db.jsno": `"db.json"`,
		"other.env": "", "part2.env": "", "db.json": "", "app.env/x": "", "dangling": "",
		"private/db.jsno": "", "unlisted/db.jsno": "", "closed/open/db.jsno": "",
	} {
		if _, err := load(t, "v/"+path, v); !fault.Is(err, fault.FileNotFound) || suggestion(err) != want {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestAMissingSourceNamesTheVolumesThatHaveIt(t *testing.T) {
	v := writeFiles(t, vars{"../v-custom-0/app.env": "A=reed", "../w/app.env": "A=reed", "../w/empty.env": "", "../../kubernetes.io~secret/s/app.env": "A=reed"})
	for path, want := range map[string]string{
		"app.env": "the volume v-custom-0 or w, which has this path", ".": "the volume v-custom-0, which has this path", "empty.env": "", "other.env": "",
	} {
		if _, err := load(t, "v/"+path, v); err == nil || suggestion(err) != want {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
	if got := show(load(t, "v-custom-0/app.env", v)); got != "A=reed" {
		t.Errorf("with the advice followed: got %q", got)
	}
}

// With optional, a wrong name would start the container without its variables.
func TestNoRefusalAdvisesOptional(t *testing.T) {
	v := writeFiles(t, vars{"json": `{"A": "1", "none": {}}`, "empty": "", "comment": "# a"})
	for _, annotation := range []string{
		"v/missing", "v/empty", "v/comment", "env: [" + key("P", "json", "B", "") + "]",
		"envFrom: [{fileRef: {volumeName: v, path: json, select: /data}}]", "envFrom: [{fileRef: {volumeName: v, path: json, select: /none}}]",
	} {
		if _, err := load(t, annotation, v); err == nil || strings.Contains(err.Error(), "optional") {
			t.Errorf("%s: got %v", annotation, err)
		}
	}
}
