package seal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func joinCgroups() (err error) {
	for dir := range strings.SplitSeq(os.Getenv(cgroupsVar), "\n") {
		err = errors.Join(err, move(0, dir))
	}
	return err
}

// move puts a process into a cgroup. A pid of 0 means this process.
func move(pid int, dir string) error {
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0)
}

// mountCgroups mounts /sys anew, so that it shows this namespace's network and cgroups.
func mountCgroups() error {
	unified := isUnified()
	if err := mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return err
	}
	if unified {
		return mountUnified()
	}
	paths, err := hierarchies()
	err = errors.Join(err, mount("tmpfs", cgroupRoot, "tmpfs", 0, ""))
	for option := range paths {
		dir := hierarchyDir(option)
		if strings.HasPrefix(option, "name=") {
			option = "none," + option
		} else if strings.Contains(option, ",") {
			for controller := range strings.SplitSeq(option, ",") {
				err = errors.Join(err, os.Symlink(dir, hierarchyDir(controller)))
			}
		}
		err = errors.Join(err, os.Mkdir(dir, 0o755), mount("cgroup", dir, "cgroup", 0, option))
	}
	return err
}

// mountUnified moves PID 1 and this process to a child cgroup, since a cgroup v2 that has processes
// cannot give its controllers to its children.
func mountUnified() error {
	if err := mount("cgroup2", cgroupRoot, "cgroup2", 0, ""); err != nil {
		return err
	}
	leaf := filepath.Join(cgroupRoot, "rig")
	controllers, err := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers"))
	err = errors.Join(err, os.Mkdir(leaf, 0o755), move(1, leaf), move(0, leaf))
	for controller := range strings.FieldsSeq(string(controllers)) {
		err = errors.Join(err, os.WriteFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"), []byte("+"+controller), 0))
	}
	return err
}

// CapMemory moves a process into a cgroup of its own, where using more than the limit kills it.
func CapMemory(pid int, limit int64) error {
	name := fmt.Sprint("capped-", pid)
	dir := filepath.Join(hierarchyDir("memory"), name)
	file := "memory.limit_in_bytes"
	if isUnified() {
		dir = filepath.Join(cgroupRoot, name)
		file = "memory.max"
	}
	mkdirErr := os.MkdirAll(dir, 0o755)
	limitErr := os.WriteFile(filepath.Join(dir, file), fmt.Append(nil, limit), 0)
	moveErr := move(pid, dir)
	return errors.Join(mkdirErr, limitErr, moveErr)
}
