package watch

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A digest stands for the variables that a container's sources gave when it was created. The runtime
// stores it with the container, so later versions of the plugin must go on reading it:
//
//	v1:SUM:UNSET:EMPTY
//
// SUM is the HMAC-SHA256, in hex and keyed with the container's ID, of the variables in the order of
// their names, each as "LENGTH:NAME LENGTH:VALUE\n".
//
// A compose file may refer to the container's own variables. Those never change, and the plugin does
// not keep them. So in SUM each has a placeholder for its value. The exceptions are the names that were
// looked up and found unset or empty, since a default then applies. UNSET and EMPTY list their tags,
// with commas. See tag and lookup.
type digest struct {
	containerID       string
	sum, unset, empty string
}

const (
	digestVersion = "v1"
	// maxTags keeps a digest within [spec.MaxDigestBytes].
	maxTags = 256
)

func parseDigest(containerID, text string) (_ digest, ok bool) {
	fields := strings.Split(text, ":")
	if len(fields) != 4 || fields[0] != digestVersion {
		return digest{}, false
	}
	return digest{containerID, fields[1], fields[2], fields[3]}, true
}

func (d digest) String() string {
	return strings.Join([]string{digestVersion, d.sum, d.unset, d.empty}, ":")
}

func (d digest) sumOf(set *source.Set) string {
	vars := slices.SortedFunc(slices.Values(set.Vars), func(a, b source.Var) int { return strings.Compare(a.Name, b.Name) })
	mac := hmac.New(sha256.New, []byte(d.containerID))
	for _, v := range vars {
		fmt.Fprintf(mac, "%d:%s %d:%s\n", len(v.Name), v.Name, len(v.Value), v.Value)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// tag returns the first 12 hex digits of the name's HMAC-SHA256, keyed with the container's ID.
func (d digest) tag(name string) string {
	mac := hmac.New(sha256.New, []byte(d.containerID))
	mac.Write([]byte(name))
	return hex.EncodeToString(mac.Sum(nil)[:6])
}

// lookup is a [source.Lookup] that takes the place of the container's variables. The placeholder is
// the name's tag in base64, so that it also suits a source with decode: base64.
func (d digest) lookup(name string) (value string, found bool, _ error) {
	switch tag := d.tag(name); {
	case strings.Contains(d.unset, tag):
		return "", false, nil
	case strings.Contains(d.empty, tag):
		return "", true, nil
	default:
		return base64.StdEncoding.EncodeToString([]byte(tag)), true, nil
	}
}

// Resolve is [resolve.Policy.Resolve] for a container that is to be watched. It also returns the
// digest to store with the container.
func Resolve(ctx context.Context, policy resolve.Policy, s *spec.Spec, snapshot func() *volume.Snapshot, container resolve.Container, containerID string) (resolve.Result, string, error) {
	d, lookup := digest{containerID: containerID}, source.LookupIn(container.Env)
	unset, empty, usesValues := map[string]bool{}, map[string]bool{}, false
	container.Lookup = func(name string) (string, bool, error) {
		value, found, err := lookup(name)
		switch {
		case !found:
			unset[d.tag(name)] = true
		case value == "":
			empty[d.tag(name)] = true
		default:
			usesValues = true
		}
		if len(unset)+len(empty) > maxTags {
			err = fault.New(fault.TooLarge, "with onChange, the files may refer to at most %d names that are unset or empty; define the others in the file", maxTags)
		}
		return value, found, err
	}
	result, err := policy.Resolve(ctx, s, snapshot, container)
	if err != nil {
		return resolve.Result{}, "", err
	}
	d.unset, d.empty = strings.Join(slices.Sorted(maps.Keys(unset)), ","), strings.Join(slices.Sorted(maps.Keys(empty)), ",")
	set := result.Sources
	if usesValues { // The sum needs placeholders in their place, which takes a second read.
		if set, err = source.Load(ctx, s.List, snapshot, d.lookup); err != nil {
			return resolve.Result{}, "", err
		}
		if !set.Changed.Equal(result.Sources.Changed) {
			return resolve.Result{}, "", fault.New(fault.UnsafeFile, "the files changed while they were read; the kubelet will try again")
		}
	}
	d.sum = d.sumOf(set)
	return result, d.String(), nil
}
