package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/pelletier/go-toml/v2"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
)

const (
	nriPlugin      = "io.containerd.nri.v1.nri"
	validatorCheck = "NRI validator"
)

// checkValidator finds out whether NRI's default validator is on. The validator blocks a container that requires
// the plugin while the plugin is absent. Neither CRI nor NRI reports the setting, so this reads containerd's configuration.
func checkValidator(ctx context.Context, runtime compat.Runtime, criSocket string) Finding {
	fix := fmt.Sprintf("set enable = true under [plugins.%q.default_validator] and restart containerd", nriPlugin)
	if !runtime.SetsArgs() { // The validator came with the same version of NRI as the ability to set arguments.
		return Finding{Warn, validatorCheck, "this runtime has none; the guard works without it", "upgrade to " + compat.NeedsForArgs}
	}
	if runtime.Name != "containerd" {
		const text = "unknown: only containerd's configuration can be read"
		return Finding{Warn, validatorCheck, text, "check that the runtime enables NRI's default validator"}
	}
	root, file, err := containerdConfig(ctx, runtime, criSocket)
	enabled := false
	if err == nil {
		enabled, err = validatorEnabled(root, file)
	}
	switch {
	case err != nil:
		return Finding{Warn, validatorCheck, "unknown: " + err.Error(), "if it is off, " + fix}
	case !enabled:
		text := "off in " + file + ": while the plugin is down, guarded containers fail instead of waiting"
		return Finding{Warn, validatorCheck, text, fix}
	}
	return checkEnabledValidator(runtime, file)
}

func checkEnabledValidator(runtime compat.Runtime, file string) Finding {
	if !validatorNoticesExit(runtime) {
		return Finding{
			Warn, validatorCheck, "on in " + file + ", but this version lets one container start after the plugin has exited",
			"keep the guard in every annotated container, or upgrade to containerd 2.3.8 or 2.4.3",
		}
	}
	return Finding{OK, validatorCheck, "on in " + file, ""}
}

// validatorNoticesExit reports whether the validator blocks the first container after the plugin
// has exited. Before NRI 0.12.5, the validator counts the plugin as present for one more request.
func validatorNoticesExit(containerd compat.Runtime) bool {
	atLeast := func(version ...int) bool {
		newer, _ := containerd.AtLeast(version, nil)
		return newer
	}
	return atLeast(2, 4, 3) || (atLeast(2, 3, 8) && !atLeast(2, 4, 0))
}

// containerdConfig returns the root directory of the process that listens on the socket, and the path
// of its configuration file within that root.
func containerdConfig(ctx context.Context, runtime compat.Runtime, socket string) (root, file string, err error) {
	pid, err := peerPID(ctx, socket)
	if err != nil {
		return "", "", err
	}
	proc := fmt.Sprint("/proc/", pid)
	cmdline, err := os.ReadFile(proc + "/cmdline")
	if err != nil {
		return "", "", errors.New("containerd's process cannot be seen from here; run as root in the node's PID namespace")
	}
	file, err = configArgument(runtime, strings.Split(string(cmdline), "\x00"))
	if err != nil || filepath.IsAbs(file) {
		return proc + "/root", file, err
	}
	dir, err := os.Readlink(proc + "/cwd")
	return proc + "/root", filepath.Join(dir, file), err
}

// configArgument returns the file that containerd reads when it is started with these arguments.
func configArgument(runtime compat.Runtime, args []string) (string, error) {
	file := ""
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains([]string{"-c", "--c", "-config", "--config"}, flag):
		case joined:
			file = value
		case i+1 < len(args):
			file = args[i+1]
		}
	}
	// In k3s, containerd's process may show no arguments although it was given some.
	if file == "" && strings.Contains(runtime.Version, "-k3s") {
		return "", errors.New("k3s does not show which configuration its containerd reads")
	}
	return cmp.Or(file, filepath.Join(defaults.DefaultConfigDir, "config.toml")), nil
}

// validatorEnabled follows imports as containerd does: breadth first, and the later file wins.
func validatorEnabled(root, first string) (enabled bool, err error) {
	files := []string{first}
	for i := 0; i < len(files); i++ {
		var config struct {
			Imports []string
			Plugins map[string]struct {
				Validator struct{ Enable *bool } `toml:"default_validator"`
			}
		}
		data, err := os.ReadFile(root + files[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if err := toml.Unmarshal(data, &config); err != nil { // err is not shown, since it could quote a registry's password.
			return false, fmt.Errorf("%s is not valid TOML", files[i])
		}
		if enable := config.Plugins[nriPlugin].Validator.Enable; enable != nil {
			enabled = *enable
		}
		for _, pattern := range config.Imports {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(filepath.Dir(files[i]), pattern)
			}
			matches, _ := filepath.Glob(root + pattern)
			for _, match := range matches {
				if file := strings.TrimPrefix(match, root); !slices.Contains(files, file) {
					files = append(files, file)
				}
			}
		}
	}
	return enabled, nil
}
