// Package kube has what the tests need of an API server, which $KUBECONFIG names.
package kube

import (
	"context"
	"os"
	"testing"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Config returns the administrator's settings for a client, which has no rate limit and prints no warnings.
func Config(t testing.TB) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// A Space is a test together with its own Kubernetes namespace, which enforces Pod Security's restricted level.
type Space struct {
	testing.TB
	*kubernetes.Clientset
	Namespace string
}

// NewSpace creates a namespace, which is deleted when the test ends.
func NewSpace(t testing.TB) Space {
	t.Helper()
	client := kubernetes.NewForConfigOrDie(Config(t))
	namespace, err := client.CoreV1().Namespaces().Create(t.Context(), &core.Namespace{ObjectMeta: meta.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, meta.CreateOptions{})
	require.NoError(t, err)
	s := Space{t, client, namespace.Name}
	t.Cleanup(func() {
		if t.Failed() {
			events, _ := tools.Run("kubectl", "get", "events", "--field-selector=type=Warning", "--namespace", s.Namespace)
			t.Log(tools.Tail(events))
		}
		require.NoError(t, client.CoreV1().Namespaces().Delete(context.Background(), s.Namespace, meta.DeleteOptions{}))
	})
	// No pod is admitted without this account, and a controller that would create it may be late or absent.
	account := &core.ServiceAccount{ObjectMeta: meta.ObjectMeta{Name: "default"}}
	if _, err := client.CoreV1().ServiceAccounts(s.Namespace).Create(t.Context(), account, meta.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
	return s
}

// Parallel runs a parallel subtest. The space must be a test's, and not a benchmark's.
func (s Space) Parallel(name string, test func(*testing.T)) {
	s.TB.(*testing.T).Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// Until is [tools.Until], and ends the test if that fails.
func (s Space) Until(try func() error) {
	s.Helper()
	require.NoError(s, tools.Until(try))
}

// Kubectl returns the output of a command in the namespace, which must succeed.
func (s Space) Kubectl(args ...string) string {
	s.Helper()
	return require.Run(s, "kubectl", append([]string{"--namespace", s.Namespace}, args...)...)
}

// Create creates a pod, and returns it as it was stored.
func (s Space) Create(pod *core.Pod) *core.Pod {
	s.Helper()
	created, err := s.CoreV1().Pods(s.Namespace).Create(s.Context(), pod, meta.CreateOptions{})
	require.NoError(s, err)
	return created
}
