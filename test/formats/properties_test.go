package formats_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// recorded has what OpenJDK 17 gave for the first files of TestPropertiesBesideJava, which writes
// it again if NRI_ENVFILE_RECORD is set.
const (
	recorded      = "testdata/properties.jsonl"
	recordedFiles = 300
)

// A javaReading is a file and what Properties.load gave, or nil where it must be refused.
type javaReading struct {
	File string `json:"file"`
	Java env    `json:"java"`
}

func (c javaReading) check(t *testing.T) {
	t.Helper()
	ours, err := parse(c.File, envfile.Options{Format: envfile.Properties, AnyName: true})
	// Java reads a last line that is only a backslash as an entry without a name.
	delete(ours, "")
	java := maps.Clone(c.Java)
	delete(java, "")
	if (err != nil) != (java == nil) || !maps.Equal(ours, java) {
		t.Errorf("%q: got %q, %v, and Java %q", c.File, ours, err, c.Java)
	}
}

func TestPropertiesAsRecorded(t *testing.T) {
	data, err := os.ReadFile(recorded)
	must(t, err)
	if n := bytes.Count(data, []byte("\n")); n != recordedFiles {
		t.Fatalf("%d files are recorded", n)
	}
	for line := range bytes.Lines(data) {
		var c javaReading
		must(t, json.Unmarshal(line, &c))
		c.check(t)
	}
}

func TestPropertiesBesideJava(t *testing.T) {
	if _, err := exec.LookPath("javac"); err != nil {
		if os.Getenv("CI") == "" { // A JDK is a large download.
			t.Skip("no JDK is installed, so only the recorded files are compared")
		}
		must(t, tools.Install("java"))
	}
	r, files := seeded(), make([]string, 30000)
	for i := range files {
		files[i] = r.join(14, "a", "b", "key", "é", "🙂", "=", "=", ":", " ", " ", "\t", "\f", "\n", "\n", "\r", "\r\n", "#", "!", `"`, "$",
			`\`, `\`, "\\\n", "\\\r\n", "n", "t", `\u00e9`, `\ud83d\ude42`, r.pick(`\u00`, `\ud83d`, `\ude42`, "00", "u"))
	}
	out, err := tools.Pipe(strings.Join(files, "\x00")+"\x00", "java", "testdata/Load.java")
	must(t, err)
	var record bytes.Buffer
	results := json.NewDecoder(strings.NewReader(out))
	for i, file := range files {
		c := javaReading{File: file}
		must(t, results.Decode(&c.Java))
		c.check(t)
		if i < recordedFiles {
			must(t, json.NewEncoder(&record).Encode(c))
		}
	}
	if os.Getenv("NRI_ENVFILE_RECORD") != "" {
		must(t, os.WriteFile(recorded, record.Bytes(), 0o600))
	}
}
