//go:build csi

package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	secretsStoreDriver = "secrets-store.csi.k8s.io"
	diskDriver         = "disk.test"
)

// installCSIDrivers runs the Secrets Store CSI driver, which make test-csi has built, and the disk driver.
func installCSIDrivers(t *testing.T) {
	t.Helper()
	built := tools.Cached("secrets-store-csi-driver")
	for _, program := range []string{"secrets-store-csi-driver", "teststore"} {
		archive, err := images.FromProgram("envfile.test/"+program+":1", built+"/"+program)
		must(t, err)
		must(t, theNodes.Load(archive))
	}
	var files []string
	for _, name := range []string{
		"secrets-store.csi.x-k8s.io_secretproviderclasses", "secrets-store.csi.x-k8s.io_secretproviderclasspodstatuses",
		"rbac-secretproviderclass", "rbac-secretproviderrotation", "csidriver",
	} {
		files = append(files, "--filename="+built+"/deploy/"+name+".yaml")
	}
	files = append(files, "--filename=testdata/csi-drivers.yaml")
	run(t, "kubectl", append([]string{"apply"}, files...)...)
	s := newSpace(t)
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := tools.Run("kubectl", "logs", "daemonset/secrets-store", "--namespace=kube-system", "--all-containers")
			t.Log(tools.Tail(log))
		}
		run(t, "kubectl", append([]string{"delete"}, files...)...)
	})
	for _, n := range theNodes {
		s.Until(func() error {
			out, err := tools.Run("kubectl", "get", "csinode", n.Name(), "--output=yaml")
			return errors.Join(err, tools.Contains(out, secretsStoreDriver, diskDriver))
		})
	}
}

// storeSecret atomically sets the user and the password that the provider serves.
func (s space) storeSecret(user, password string) {
	s.Helper()
	for _, n := range theNodes {
		_, err := n.Exec("sh", "-ec", `cd /var/lib/kubelet/plugins/teststore; printf %s "$0" >new; mv new store.json`,
			fmt.Sprintf(`{"secret/data/shop": {"user": %q, "password": %q}}`, user, password))
		must(s, err)
	}
}

// unmountAtEnd makes sure that the space's pods are removed before the drivers, which must unmount the pods' volumes.
func (s space) unmountAtEnd() space {
	s.Cleanup(func() {
		ctx, pods := context.Background(), s.CoreV1().Pods(s.Namespace)
		must(s, pods.DeleteCollection(ctx, meta.DeleteOptions{}, meta.ListOptions{}))
		s.Until(func() error {
			left, err := pods.List(ctx, meta.ListOptions{})
			if err == nil && len(left.Items) > 0 {
				err = fmt.Errorf("%d pods remain", len(left.Items))
			}
			return err
		})
	})
	return s
}
