package watch

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A digest describes, in hashes, the variables that a container had when it was created. The runtime stores it
// in three annotations of the container, so later versions of the plugin must still be able to read them.
//
// [spec.Digest] is for the sources' variables:
//
//	v1:SUM:UNSET:EMPTY
//
// SUM is the HMAC-SHA256, in hex and keyed with the container's ID, of the variables of
// [resolve.Files.Used] in the order of their names, each as "LENGTH:NAME LENGTH:VALUE\n".
//
// A compose file may refer to the container's own variables. Those never change, and the plugin does not keep
// them. So SUM is computed with a substitute for each such value: see [digest.lookup]. A name that was looked
// up and found unset or empty gets no substitute, since the file's default then applies. UNSET and EMPTY list
// the tags of those names, separated by commas. A tag is a short hash: see [digest.tag].
//
// [spec.OwnDigest] is for the container's own variables:
//
//	v1:COUNT:FACTS
//
// COUNT is how many variables the sources gave. FACTS is the tag of the empty string and the tags of the
// container's [resolve.Facts], sorted and concatenated. A container lacks this annotation if it has over maxOwn
// variables, or if version 0.3.0 created it.
//
// [spec.EffectiveDigest] is for the variables that reach the container, as [resolve.Policy.Recheck] lists them:
//
//	v1:SUM
//
// This annotation is empty if its SUM equals that of [spec.Digest]. A container that version 0.4.0 created
// lacks it.
type digest struct {
	containerID                            string
	sum, effectiveSum, unset, empty, facts string
	count                                  int
}

const (
	digestVersion = "v1"
	// These keep the annotations within [spec.MaxDigestBytes].
	maxTags = 256
	maxOwn  = 1000
)

func parseDigest(containerID string, stored spec.Digests) (d digest, ok bool) {
	files := strings.Split(stored.Files, ":")
	own := strings.Split(stored.Own, ":")
	if len(files) != 4 || files[0] != digestVersion {
		return digest{}, false
	}
	d = digest{containerID: containerID, sum: files[1], unset: files[2], empty: files[3]}
	d.effectiveSum = d.sum
	if sum, found := strings.CutPrefix(stored.Effective, digestVersion+":"); found {
		d.effectiveSum = sum
	}
	if len(own) == 3 && own[0] == digestVersion {
		d.count, _ = strconv.Atoi(own[1])
		d.facts = own[2]
	}
	return d, true
}

func (d digest) sumOf(used []source.Var) string {
	vars := slices.SortedStableFunc(slices.Values(used), func(a, b source.Var) int { return strings.Compare(a.Name, b.Name) })
	mac := hmac.New(sha256.New, []byte(d.containerID))
	for _, v := range vars {
		fmt.Fprintf(mac, "%d:%s %d:%s\n", len(v.Name), v.Name, len(v.Value), v.Value)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// tag returns the first 12 hex digits of the text's HMAC-SHA256, keyed with the container's ID.
func (d digest) tag(text string) string {
	mac := hmac.New(sha256.New, []byte(d.containerID))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:6])
}

func (d digest) holds(fact string) bool { return strings.Contains(d.facts, d.tag(fact)) }

// running returns what the digest shows about its container.
func (d digest) running(name string, view podspec.View) resolve.Running {
	running := resolve.Running{Name: name, View: view, Substitute: d.lookup}
	if d.facts != "" {
		running.Holds = d.holds
	}
	return running
}

// lookup is a [source.Lookup] that returns a substitute for each of the container's variables. The substitute
// is the name's tag in base64, so that it is also valid in a source with decode: base64.
//
// If the digest has no facts, a name that the files did not refer to when the container was created counts as
// set.
func (d digest) lookup(name string) (value string, found bool, _ error) {
	switch tag := d.tag(name); {
	case strings.Contains(d.unset, tag), d.facts != "" && !d.holds("set "+name):
		return "", false, nil
	case strings.Contains(d.empty, tag), d.holds("is " + name + "="):
		return "", true, nil
	default:
		return base64.StdEncoding.EncodeToString([]byte(tag)), true, nil
	}
}

// Resolve is [resolve.Policy.Resolve] for a container that is to be watched. It also returns the
// digests to store with the container.
func Resolve(
	ctx context.Context, policy resolve.Policy, s *spec.Spec, volumes source.Volumes,
	container resolve.Container, containerID string,
) (result resolve.Result, stored spec.Digests, err error) {
	d := digest{containerID: containerID}
	lookup := source.LookupIn(container.Env)
	unset := map[string]bool{}
	empty := map[string]bool{}
	substitute := func(name string) (string, bool, error) {
		value, found, err := lookup(name)
		switch {
		case !found:
			unset[d.tag(name)] = true
		case value == "":
			empty[d.tag(name)] = true
		default:
			return d.lookup(name)
		}
		if len(unset)+len(empty) > maxTags {
			err = fault.New(fault.TooLarge,
				"with onChange, the files may refer to at most %d names that are unset or empty; define the others in the file", maxTags)
		}
		return value, found, err
	}
	view := container.View
	needsPod := false
	if view != nil {
		container.View = func() (*podspec.Pod, error) {
			needsPod = true
			return view()
		}
	}
	// The sum needs substitutes, so compose files are read a second time for it. That read comes first. If the
	// files change between the two reads and a coarse clock hides the change, the container then looks
	// outdated. In the other order it would look current although it has old values.
	var files *resolve.Files
	if s.HasCompose() {
		if files, err = resolve.Load(ctx, s, volumes, container, substitute); err != nil {
			return resolve.Result{}, stored, err
		}
	}
	if result, err = policy.Resolve(ctx, s, volumes, container); err != nil {
		return resolve.Result{}, stored, err
	}
	files = cmp.Or(files, result.Files)
	if !files.Changed.Equal(result.Files.Changed) {
		return resolve.Result{}, stored, fault.New(fault.UnsafeFile, "the files changed while they were read; the kubelet will try again")
	}
	join := func(tags map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(tags)), ",") }
	used := files.Used()
	d.sum = d.sumOf(used)
	d.unset = join(unset)
	d.empty = join(empty)
	stored.Files = strings.Join([]string{digestVersion, d.sum, d.unset, d.empty}, ":")
	if len(container.Env) > maxOwn {
		return result, stored, nil
	}
	if d.facts, err = d.tagFacts(ctx, container.Env, files); err != nil {
		return resolve.Result{}, spec.Digests{}, err
	}
	stored.Own = fmt.Sprintf("%s:%d:%s", digestVersion, len(used), d.facts)
	// If the container did not need its Pod and has none of the files' names, it gets all the files' variables.
	// Its effective digest then equals the sum, and is not stored.
	if needsPod || slices.ContainsFunc(result.Vars, func(v resolve.Var) bool { return !v.Effect.Changes() }) {
		stored.Effective = d.effectiveDigest(policy, s, files, d.running(container.Name, view))
	}
	return result, stored, nil
}

// effectiveDigest returns the value of [spec.EffectiveDigest]. Recheck sees substitutes in place of the
// container's values, and so may refuse what Resolve accepted. The digest is then empty, and any change to
// the files counts.
func (d digest) effectiveDigest(policy resolve.Policy, s *spec.Spec, files *resolve.Files, running resolve.Running) string {
	effective, err := policy.Recheck(s, files, running)
	if err != nil {
		return ""
	}
	if sum := d.sumOf(effective); sum != d.sum {
		return digestVersion + ":" + sum
	}
	return ""
}

func (d digest) tagFacts(ctx context.Context, env []string, files *resolve.Files) (string, error) {
	facts, err := resolve.Facts(ctx, env, files)
	tags := []string{d.tag("")} // so that a container without variables has facts too
	for _, fact := range facts {
		tags = append(tags, d.tag(fact))
	}
	slices.Sort(tags)
	return strings.Join(tags, ""), err
}
