package gate

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// recordName is the kubelet's record of a CSI volume, beside the volume's target path. The kubelet
// writes it before each NodePublishVolume, removes it after a final error, and cannot unpublish
// the volume without it:
// https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/volume/csi/csi_mounter.go
const recordName = "vol_data.json"

// Passed returns the UIDs of the pods that have passed the gate and not yet ended, whichever
// instance let them through.
func Passed(kubeletDir string) (uids []string) {
	pods := os.DirFS(filepath.Join(kubeletDir, "pods"))
	records, _ := fs.Glob(pods, "*/volumes/kubernetes.io~csi/*/"+recordName) // The pattern is valid.
	for _, name := range records {
		var record struct {
			Driver string `json:"driverName"`
		}
		data, err := fs.ReadFile(pods, name)
		if err != nil {
			continue
		}
		err = json.Unmarshal(data, &record)
		if err == nil && record.Driver == Driver {
			uid, _, _ := strings.Cut(name, "/")
			uids = append(uids, uid)
		}
	}
	return uids
}

// isRepublished reports whether the kubelet already had a record of the volume before this attempt, as it does
// after its own restart. The kubelet then rewrites the record in place, which changes the record's mtime but
// not the directory's.
func isRepublished(targetPath string) bool {
	dir, dirErr := os.Stat(filepath.Dir(targetPath))
	record, recordErr := os.Stat(filepath.Join(filepath.Dir(targetPath), recordName))
	return dirErr == nil && recordErr == nil && record.ModTime().Sub(dir.ModTime()).Abs() > time.Second/2
}
