package cluster_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
)

// hasNodeScope reports whether the cluster is one on which the chart's default token reads only its node's Pods.
func (s space) hasNodeScope() bool {
	s.Helper()
	version, err := s.ServerVersion()
	must(s, err)
	minor, err := strconv.Atoi(version.Minor)
	must(s, err)
	return minor >= 36
}

// asPlugin returns a client with a token like that of the last node's plugin. If user is not empty, the client
// impersonates it.
func (s space) asPlugin(user string) *kubernetes.Clientset {
	s.Helper()
	system, name := s.pluginOn(lastNode())
	config := rest.AnonymousClientConfig(kube.Config(s))
	config.BearerToken = strings.TrimSpace(system.Kubectl("create", "token", "nri-envfile", "--bound-object-kind=Pod", "--bound-object-name="+name))
	config.Impersonate.UserName = user
	client, err := kubernetes.NewForConfig(config)
	must(s, err)
	return client
}

// needingItsPod returns a case that cannot start unless the plugin has API server access.
func needingItsPod(name string) cases.Case {
	c := cases.Basic(name)
	c.Args, c.WantArgs = []string{"$(A)"}, []string{cases.Canary}
	return c
}

// expectAPIServerAccess starts a pod on the last node that needs the plugin to have API server access.
func (s space) expectAPIServerAccess(name string) {
	s.Helper()
	c := needingItsPod(name)
	s.Create(pinTo(lastNode(), c.Pod()))
	s.expect(name, "app", c)
	s.expectEvent(name, "Normal EnvInjected", "Container app got 1 variable")
}

// expectScope checks what the plugin's token can do, by itself and as a node.
func (s space) expectScope(ownNodeOnly bool) {
	s.Helper()
	own := "system:node:" + lastNode().Name()
	itself, asOwn, asOther := s.asPlugin(""), s.asPlugin(own), s.asPlugin("system:node:elsewhere")
	get := func(client *kubernetes.Clientset, pod string) error {
		_, err := client.CoreV1().Pods(s.Namespace).Get(s.Context(), pod, meta.GetOptions{})
		return err
	}
	list := func(client *kubernetes.Clientset, selector string) error {
		_, err := client.CoreV1().Pods("").List(s.Context(), meta.ListOptions{FieldSelector: selector})
		return err
	}
	s.Until(func() error {
		_, secretErr := asOwn.CoreV1().Secrets(s.Namespace).Get(s.Context(), "mounted", meta.GetOptions{})
		for what, c := range map[string]struct {
			err     error
			allowed bool
		}{
			"get another node's Pod":          {get(itself, "elsewhere"), !ownNodeOnly},
			"list all Pods":                   {list(itself, ""), !ownNodeOnly},
			"as its node, get a Pod of it":    {get(asOwn, "here"), ownNodeOnly},
			"as its node, list its Pods":      {list(asOwn, "spec.nodeName="+lastNode().Name()), ownNodeOnly},
			"as its node, get another's Pod":  {get(asOwn, "elsewhere"), false},
			"as its node, list all Pods":      {list(asOwn, ""), false},
			"as its node, get a Secret of it": {secretErr, false},
			"as another node, get its Pod":    {get(asOther, "elsewhere"), false},
		} {
			if c.allowed && c.err != nil || !c.allowed && !apierrors.IsForbidden(c.err) {
				return fmt.Errorf("%s: want it allowed: %t; got %w", what, c.allowed, c.err)
			}
		}
		return nil
	})
}

// createScopedPods creates what expectScope looks at.
func (s space) createScopedPods() {
	s.Helper()
	s.Kubectl("create", "secret", "generic", "mounted")
	here, elsewhere := pinTo(lastNode(), cases.Case{Name: "here"}.Pod()), cases.Case{Name: "elsewhere"}.Pod()
	here.Spec.Containers[0].EnvFrom = []core.EnvFromSource{{SecretRef: &core.SecretEnvSource{LocalObjectReference: core.LocalObjectReference{Name: "mounted"}}}}
	elsewhere.Spec.NodeName, elsewhere.Spec.TerminationGracePeriodSeconds = "elsewhere", new(int64(0))
	// The pod collector would remove a Pod whose Node does not exist.
	_, err := s.CoreV1().Nodes().Create(s.Context(), &core.Node{ObjectMeta: meta.ObjectMeta{Name: "elsewhere"}}, meta.CreateOptions{})
	must(s, err)
	s.Cleanup(func() { run(s, "kubectl", "delete", "node", "elsewhere") })
	s.Create(here)
	s.Create(elsewhere)
}

func TestTheTokensScope(t *testing.T) {
	s := install(t)
	_, plugin := s.pluginOn(lastNode())
	s.createScopedPods()
	s.expectScope(s.hasNodeScope())
	s.expectAPIServerAccess("by-default")
	static, n := needingItsPod("static"), lastNode()
	s.runStatic(cases.Guard(static.Pod()))
	s.expect(static.Name+"-"+n.Name(), "app", static)
	s.awaitPage(plugin, "/podz", "ok")
	if !s.hasNodeScope() {
		return
	}

	for _, scope := range []string{"cluster", "node"} {
		helmInstall(t, "podAPI.scope="+scope)
		s.expectScope(scope == "node")
		s.expectAPIServerAccess("with-" + scope)
	}
	if system, now := s.pluginOn(n); now != plugin || system.await(now, "plugin", running).RestartCount > 0 {
		t.Error("a change of scope restarted the plugin")
	}
}
