package seal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	hybridDir    = cgroupRoot + "/unified" // v2 beside v1, which only kind's nodes use
	cgroupPrefix = "nri-envfile-test-"
	cgroupsVar   = "NRI_ENVFILE_CGROUPS"
)

// cgroups are the directories, one in each hierarchy, that become the roots of the cgroup namespace.
type cgroups []string

func isUnified() bool { return isCgroup2(cgroupRoot) }

func isCgroup2(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

// hierarchies maps each v1 hierarchy, by its mount option, to this process's path in it.
func hierarchies() (map[string]string, error) {
	data, err := os.ReadFile("/proc/self/cgroup")
	paths := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			paths[fields[1]] = fields[2]
		}
	}
	return paths, err
}

func hierarchyDir(option string) string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(option, "name="))
}

func makeCgroups() (made cgroups, err error) {
	// In v2 a cgroup that has processes cannot give controllers to its children, so the parent must be the root.
	parents := []string{cgroupRoot}
	if !isUnified() {
		paths, err := hierarchies()
		if err != nil {
			return nil, err
		}
		parents = nil
		for option, path := range paths {
			parents = append(parents, filepath.Join(hierarchyDir(option), path))
		}
		if _, path, found := strings.Cut(tools.ReadLog("/proc/self/cgroup"), "\n0::"); found && isCgroup2(hybridDir) {
			parents = append(parents, filepath.Join(hybridDir, strings.TrimSpace(path)))
		}
	}
	for _, parent := range parents {
		removeStale(parent)
		dir := filepath.Join(parent, cgroupPrefix+strconv.Itoa(os.Getpid()))
		if err := os.Mkdir(dir, 0o755); err != nil {
			return made, tools.UnavailableError(fmt.Sprintf("cgroups cannot be created here (%v)", err))
		}
		made = append(made, dir)
		if err := configure(dir); err != nil {
			return made, err
		}
	}
	return made, nil
}

// configure writes those of the settings that the cgroup's hierarchy has.
func configure(dir string) (err error) {
	for file, value := range map[string]string{
		// A new v1 cpuset has no CPUs and no memory nodes.
		"cpuset.cpus": tools.ReadLog(filepath.Join(dir, "../cpuset.cpus")), "cpuset.mems": tools.ReadLog(filepath.Join(dir, "../cpuset.mems")),
		// By default a whole cluster would get the CPU share of one process, which is too little while a build runs.
		"cpu.shares": "4096", "cpu.weight": "400",
	} {
		path := filepath.Join(dir, file)
		if _, missing := os.Stat(path); missing == nil && value != "" {
			err = errors.Join(err, os.WriteFile(path, []byte(value), 0))
		}
	}
	return err
}

// removeStale removes the cgroups that earlier runs left behind when they were killed.
func removeStale(parent string) {
	stale, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*"))
	for _, dir := range stale {
		if _, err := os.Stat("/proc/" + strings.TrimPrefix(filepath.Base(dir), cgroupPrefix)); err != nil {
			_ = removeTree(dir)
		}
	}
}

func (c cgroups) variable() string { return cgroupsVar + "=" + strings.Join(c, "\n") }

func (c cgroups) remove() (err error) {
	for _, dir := range c {
		err = errors.Join(err, tools.Until(func() error { return removeTree(dir) }))
	}
	return err
}

func removeTree(root string) error {
	var dirs []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}
