// Package status finds out the state of the containers that get variables from files. It lists Pods and Events
// with the user's own permissions, and matches them by container ID.
//
// A report says whether a container has the guard or the gate. The guard is a volume mount at an impossible
// path, which stops a container from starting unless the plugin removes it. The gate is a CSI volume that keeps
// a pod Pending until the plugin is ready.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Query says where to look, as kubectl's arguments do. Any field may be empty.
type Query struct {
	Kubeconfig, Context, Namespace, Selector, Pod string
	AllNamespaces                                 bool
}

// A survey is what the API server says about the containers, besides their Pods.
type survey struct {
	events    map[topic]event // the newest of each topic; nil if the caller may not list them
	reporting map[string]bool // by node, whether its plugin sends events; nil if the caller cannot see the plugins
}

// A topic is what an event is about, within a namespace. Only one of the last four fields is set.
type topic struct {
	namespace           string
	injected, stateOf   string // a container's ID
	failed, restarterOn string // POD/CONTAINER, and KIND/NAME
}

type event struct {
	Metadata struct {
		Namespace   string
		Annotations map[string]string
	}
	InvolvedObject                struct{ Kind, Name, FieldPath string }
	Source                        struct{ Component string }
	Reason                        notice.Reason
	Message                       string
	FirstTimestamp, LastTimestamp time.Time
}

// isBlockedStart reports whether e is the kubelet's event about a container that the plugin refused or the guard blocked.
func (e *event) isBlockedStart() bool {
	if e.Source.Component != "kubelet" || e.Reason != "Failed" {
		return false
	}
	return refusal(e.Message) != "" || isGuardError(e.Message)
}

// Find reports on the containers of the pods that the query selects. Its error is one line that is safe to print.
func Find(ctx context.Context, q Query) (Report, error) {
	report, err := find(ctx, q)
	if err != nil {
		return Report{}, errors.New(printable(err.Error()))
	}
	return report, nil
}

func find(ctx context.Context, q Query) (Report, error) {
	report := Report{Containers: []*Container{}, query: q}
	api, namespace, err := connect(q)
	if err != nil {
		return report, err
	}
	// Read the events first. Only an event shows that a pod without the plugin's annotations runs with a
	// placeholder, the dummy value that a file should have replaced.
	var s survey
	s.events, err = readEvents(ctx, api, namespace)
	if apierrors.IsForbidden(err) {
		report.note("Outdated, unreadable and missed containers cannot be shown, nor can variables: %v", err)
	} else if err != nil {
		return report, err
	}
	pods := selection{resource: "pods", namespace: namespace, labels: q.Selector}
	if q.Pod != "" {
		pods.fields = fields.OneTermEqualSelector("metadata.name", q.Pod).String()
	}
	count := 0
	err = list(ctx, api, pods, func(p *pod) {
		report.Containers = append(report.Containers, p.containers(s.isInTrouble)...)
		count++
	})
	if err != nil {
		return report, err
	}
	where := "in the namespace " + namespace
	if q.AllNamespaces {
		where = "in the cluster"
	}
	if q.Pod != "" && count == 0 {
		return report, fmt.Errorf("no pod %s %s", q.Pod, where)
	}
	if s.reporting, err = readPlugins(ctx, api); err != nil {
		return report, err
	}
	for _, c := range report.Containers {
		s.judge(c)
	}
	report.finish()
	if len(report.Containers) == 0 {
		report.note("No container gets variables in the pods that were found %s.", where)
	}
	if s.reporting == nil && slices.ContainsFunc(report.Containers, func(c *Container) bool { return c.State == current }) {
		report.note(`You cannot see the plugin's pods, so "current" is what the node last reported, up to %v minutes ago.`,
			maxAge.Minutes())
	}
	return report, nil
}

// readEvents returns the newest event of each topic, from the nodes, the restarter and the kubelets.
func readEvents(ctx context.Context, api *rest.RESTClient, namespace string) (map[topic]event, error) {
	newest := map[topic]event{}
	keep := func(e *event) {
		about := topic{namespace: e.Metadata.Namespace}
		id := e.Metadata.Annotations[spec.EventContainerID]
		switch {
		case e.Source.Component == notice.RestarterSource:
			about.restarterOn = e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name
		case e.isBlockedStart():
			_, container, _ := strings.Cut(strings.TrimSuffix(e.InvolvedObject.FieldPath, "}"), "{")
			about.failed = e.InvolvedObject.Name + "/" + container
		case e.Source.Component != notice.Source || id == "":
			return
		case e.Reason == notice.EnvInjected:
			about.injected = id
		default:
			about.stateOf = id
		}
		if e.Reason.Overrules(e.LastTimestamp, newest[about].LastTimestamp) {
			newest[about] = *e
		}
	}
	// The API server has no cache of events, so each list reads all of them from etcd, whatever it selects.
	// A selector cannot name several sources. To save traffic, this selector leaves out the most common unrelated events.
	const selector = "reason!=Scheduled,reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started,reason!=Killing"
	if err := list(ctx, api, selection{resource: "events", namespace: namespace, fields: selector}, keep); err != nil {
		return nil, err
	}
	return newest, nil
}

// readPlugins says for each node whether its plugin sends events, or returns nil if the caller cannot
// see the plugins. A caller who may not list pods in all namespaces may still be allowed to list them in
// one of the namespaces that the installation instructions use.
func readPlugins(ctx context.Context, api *rest.RESTClient) (map[string]bool, error) {
	for _, namespace := range []string{meta.NamespaceAll, meta.NamespaceSystem, "nri-envfile"} {
		reporting := map[string]bool{}
		labelled := selection{resource: "pods", namespace: namespace, labels: "app.kubernetes.io/name=nri-envfile"}
		err := list(ctx, api, labelled, func(p *pod) {
			if p.isPlugin() {
				reporting[p.Spec.NodeName] = reporting[p.Spec.NodeName] || p.sendsEvents()
			}
		})
		if apierrors.IsForbidden(err) {
			continue
		}
		// If one namespace has no plugin, the plugins may still be in another.
		if err != nil || namespace == meta.NamespaceAll || len(reporting) > 0 {
			return reporting, err
		}
	}
	return nil, nil
}
