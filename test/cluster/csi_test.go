//go:build csi

package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestCSIVolumes(t *testing.T) {
	installCSIDrivers(t)
	t.Run("the example, and rotation", testCSIExample)
	t.Run("refusals", testCSIRefusals)
	logs, err := theNodes.Logs()
	must(t, err)
	if tools.Contains(logs+newSpace(t).pluginLogs(), cases.Canary) == nil {
		t.Error("a value is in a log")
	}
}

func testCSIExample(t *testing.T) {
	const pod = "secrets-store"
	s := install(t, "csiDrivers={"+secretsStoreDriver+"}").unmountAtEnd()
	sees := func(user, password string) func(string) error {
		return func(log string) error {
			return tools.Contains("\n"+log, "\nDB_USER="+user+"\n", "\nDB_PASSWORD="+password+"\n")
		}
	}
	first, second := `it's "$1" #`+cases.Canary, "two\nlines\\"+cases.Canary
	s.storeSecret("otter", first)
	s.Kubectl("apply", "--filename", tools.Repo("examples/secrets-store"))
	s.output(pod, "app", sees("otter", first))
	if secrets := s.Kubectl("get", "secrets", "--output=name"); secrets != "" {
		t.Errorf("there are Secrets: %s", secrets)
	}

	versions := func() string {
		return s.Kubectl("get", "secretproviderclasspodstatuses", "--output=jsonpath={.items[*].status.objects[*].version}")
	}
	old := versions()
	s.storeSecret("heron", second)
	s.Until(func() error {
		if versions() == old {
			return errors.New("the driver has not rotated the files")
		}
		return nil
	})
	must(t, sees("otter", first)(s.Kubectl("exec", pod, "--", "env")))
	s.Kubectl("exec", pod, "--", "sh", "-c", "(sleep 1; kill 1) >/dev/null 2>&1 &")
	s.await(pod, "app", func(status core.ContainerStatus) bool { return running(status) && status.RestartCount > 0 })
	s.output(pod, "app", sees("heron", second))
}

// The validating policy would stop some of these pods before the plugin sees them.
func testCSIRefusals(t *testing.T) {
	s := install(t, "csiDrivers={"+diskDriver+"}", "validatingPolicy.enabled=false").unmountAtEnd()
	s.storeSecret("otter", cases.Canary)
	s.Kubectl("apply", "--filename", tools.Repo("examples/secrets-store/class.yaml"))
	inline := func(driver string, attributes map[string]string) core.VolumeSource {
		return core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: driver, ReadOnly: new(true), VolumeAttributes: attributes}}
	}
	disk := func(kind string) core.VolumeSource {
		return inline(diskDriver, map[string]string{"type": kind, "text": "A=" + cases.Canary})
	}
	for _, c := range []struct {
		name, refusal string
		source        core.VolumeSource
	}{
		{"tmpfs", "", disk("tmpfs")},
		{"ramfs", "the CSI volume is not a tmpfs, so", disk("ramfs")},
		{"bind", "the CSI volume is not a tmpfs of its own", disk("bind")},
		{"not-allowed", "the volumes of the CSI driver " + secretsStoreDriver + " may not be read", inline(secretsStoreDriver, map[string]string{"secretProviderClass": "shop"})},
		// The kubelet names the directory after the PersistentVolume, so the plugin finds it only if the pod's volume has
		// the same name.
		{"persistent", "a persistent volume may not be read", s.claimOnDisk("persistent")},
		{"claim", "the pod has no such volume of type [emptyDir csi]", s.claimOnDisk("another-name")},
	} {
		s.parallel(c.name, func(s space) {
			want := cases.Case{Name: c.name, Annotation: "envFrom: [{fileRef: {volumeName: " + c.name + ", path: app.env, optional: true}}]"}
			pod := want.Pod()
			pod.Spec.InitContainers, pod.Spec.Volumes = nil, []core.Volume{{Name: c.name, VolumeSource: c.source}}
			pod.Spec.Containers[0].VolumeMounts = []core.VolumeMount{{Name: c.name, MountPath: "/mnt"}}
			s.Create(pod)
			if c.refusal == "" {
				want.Want = map[string]string{"A": cases.Canary}
				s.expect(c.name, "app", want)
			} else {
				want.Refusal = "envfile: VolumeNotFound: " + c.name + ": " + c.refusal
				s.expectRefusal(c.name, want)
			}
		})
	}
}

// claimOnDisk makes a persistent volume. Being persistent is its only difference from a volume that the plugin may read.
func (s space) claimOnDisk(name string) core.VolumeSource {
	s.Helper()
	_, err := tools.Pipe(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Mi}
  csi: {driver: %[2]s, volumeHandle: %[1]s, volumeAttributes: {type: tmpfs, text: A=%[3]s}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s, namespace: %[4]s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}, storageClassName: "", volumeName: %[1]s}
`, name, diskDriver, cases.Canary, s.Namespace), "kubectl", "apply", "--filename=-")
	must(s, err)
	s.Cleanup(func() { s.Kubectl("delete", "persistentvolume", name, "--wait=false") })
	return core.VolumeSource{PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}
