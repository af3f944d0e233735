package deploy_test

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

type workflowJob struct {
	Permissions map[string]string
	Steps       []struct{ Uses, Run string }
}

func TestGitHubWorkflows(t *testing.T) {
	files, err := filepath.Glob(tools.Repo(".github/workflows/*"))
	require.NoError(t, err)
	require.Run(t, "actionlint", files...)

	var writes []string
	for _, file := range files {
		var workflow struct {
			Permissions map[string]string
			Jobs        map[string]workflowJob
		}
		require.NoError(t, yaml.Unmarshal([]byte(require.Read(t, file)), &workflow))
		if workflow.Permissions == nil || len(workflow.Permissions) > 0 {
			t.Errorf("%s: want permissions: {}, so that each job names its own", file)
		}
		for name, job := range workflow.Jobs {
			checkWorkflowSteps(t, job)
			for scope, access := range job.Permissions {
				if access == "write" {
					writes = append(writes, name+":"+scope)
				}
			}
		}
	}
	slices.Sort(writes)
	if want := []string{"announce:contents", "publish:id-token", "publish:packages"}; !slices.Equal(writes, want) {
		t.Errorf("jobs may write %q, want %q", writes, want)
	}
}

// checkWorkflowSteps checks that each action is pinned to a commit, and that each make target exists.
func checkWorkflowSteps(t *testing.T, job workflowJob) {
	t.Helper()
	for _, step := range job.Steps {
		if step.Uses != "" && !regexp.MustCompile(`@[0-9a-f]{40}$`).MatchString(step.Uses) {
			t.Errorf("%s is not pinned to a commit", step.Uses)
		}
		words := strings.Fields(step.Run)
		if len(words) > 1 && words[0] == "make" && !strings.Contains(require.Run(t, "make", "-C", tools.Repo(), "help"), "\n"+words[1]+" ") {
			t.Errorf("make help does not list %s", words[1])
		}
	}
}

func TestDependabotCoversEveryModule(t *testing.T) {
	var config struct {
		Updates []struct {
			Ecosystem   string `yaml:"package-ecosystem"`
			Directories []string
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(require.Read(t, tools.Repo(".github/dependabot.yml"))), &config))
	var patterns []string
	for _, update := range config.Updates {
		if update.Ecosystem == "gomod" {
			patterns = append(patterns, update.Directories...)
		}
	}
	for _, file := range strings.Fields(require.Run(t, "git", "-C", tools.Repo(), "ls-files", "*go.mod")) {
		covers := func(pattern string) bool {
			matched, _ := path.Match(pattern, path.Dir("/"+file))
			return matched
		}
		if !slices.ContainsFunc(patterns, covers) {
			t.Errorf("add the directory of %s to .github/dependabot.yml", file)
		}
	}
}
