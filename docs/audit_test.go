package docs_test

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheLinesToAuditAreAsStated(t *testing.T) {
	repo := os.DirFS("..")
	page, err := fs.ReadFile(repo, "docs/architecture.md")
	rows := regexp.MustCompile("(?m)^\\| (`.*`) \\| ([0-9,]+) \\|").FindAllStringSubmatch(string(page), -1)
	if err != nil || len(rows) == 0 {
		t.Fatalf("no table of files: %v", err)
	}
	for _, row := range rows {
		lines := 0
		for place := range strings.SplitSeq(row[1], ", ") {
			lines += sourceLines(t, repo, strings.Trim(place, "`"))
		}
		if stated, _ := strconv.Atoi(strings.ReplaceAll(row[2], ",", "")); max(lines-stated, stated-lines) > 100 {
			t.Errorf("%s: %d lines, and the page says %s", row[1], lines, row[2])
		}
	}
}

// sourceLines counts the lines of Go in a file or beneath a directory, less tests and their helper packages.
func sourceLines(t *testing.T, repo fs.FS, place string) (lines int) {
	t.Helper()
	err := fs.WalkDir(repo, place, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "test/") {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		lines += bytes.Count(text, []byte("\n"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}
