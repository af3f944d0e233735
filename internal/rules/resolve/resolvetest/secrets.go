package resolvetest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// A Cluster says what the kubelet finds where a container names a stand-in's Secret.
type Cluster int

// The clusters.
const (
	WithPolicy       Cluster = iota // nothing, since the mutating policy has renamed the reference
	WithPlaceholders                // the Secret, with a placeholder for each of the file's keys
	WithOldValues                   // the Secret, with another value for each of the file's keys
)

// RandomWithSecrets returns a case in which files stand in for one to three Secrets. It is [Random] with
// references to those Secrets added, and without the container's own annotation. Half of the cases have no other
// item of envFrom.
func RandomWithSecrets(seed uint64) Case {
	c := Random(seed)
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	c.Files = nil
	c.Keys = nil
	c.Secrets = map[string]map[string]string{}
	if g.IntN(2) == 0 {
		c.EnvFrom = nil
	}
	for _, name := range []string{"db", "api.v2", "mail-relay"}[:1+g.IntN(3)] {
		keys := g.file().Data
		for range g.IntN(3) {
			keys[g.pick("admin-user", "tls.key", "1st", ".hidden")] = g.value()
		}
		c.Secrets[name] = keys
	}
	for range 1 + g.IntN(4) {
		secret := g.pick(slices.Sorted(maps.Keys(c.Secrets))...)
		if g.IntN(3) == 0 {
			source := Source{Prefix: g.pick("", "", "P_"), Data: c.Secrets[secret], Secret: secret, Optional: g.IntN(4) == 0}
			c.EnvFrom = slices.Insert(c.EnvFrom, g.IntN(len(c.EnvFrom)+1), source)
			continue
		}
		item := Item{Name: g.name(), Fetched: true, Optional: g.IntN(3) == 0, Secret: secret, Key: g.pick(slices.Sorted(maps.Keys(c.Secrets[secret]))...)}
		item.Missing = item.Optional && g.IntN(2) == 0
		if item.Missing {
			item.Key = "absent"
		}
		item.Value = c.Secrets[secret][item.Key]
		c.Env = slices.Insert(c.Env, g.IntN(len(c.Env)+1), item)
	}
	return c
}

// UsualWithSecrets returns [RandomWithSecrets] with fewer of the two patterns that no plugin can handle.
// Its env sets a name of the image only from a stand-in, and in half of the cases it has no optional key
// of a ConfigMap.
func UsualWithSecrets(seed uint64) Case {
	c := RandomWithSecrets(seed)
	c.Env = slices.DeleteFunc(c.Env, func(item Item) bool {
		if item.Secret != "" {
			return false
		}
		return strings.HasPrefix(item.Name, "IMAGE_") || item.Optional && seed%2 == 0
	})
	return c
}

// HasOtherEnvFrom reports whether an item of the container's envFrom refers to something other than a stand-in's Secret.
func (c Case) HasOtherEnvFrom() bool {
	return slices.ContainsFunc(c.EnvFrom, func(source Source) bool { return source.Secret == "" })
}

// asTheKubeletFindsIt returns the case with what its cluster has in the place of each stand-in's Secret.
func (c Case) asTheKubeletFindsIt() Case {
	found := func(key string) string {
		if c.Cluster == WithPlaceholders {
			return "replaced-by-nri-envfile-7f3a"
		}
		return "old-" + key
	}
	c.Env = slices.Clone(c.Env)
	c.EnvFrom = slices.Clone(c.EnvFrom)
	for i := range c.Env {
		if item := &c.Env[i]; item.Secret != "" {
			item.Value = found(item.Key)
			item.Missing = item.Missing || c.Cluster == WithPolicy
		}
	}
	for i, source := range c.EnvFrom {
		if source.Secret == "" {
			continue
		}
		c.EnvFrom[i].Data = map[string]string{}
		for key := range source.Data {
			if c.Cluster != WithPolicy {
				c.EnvFrom[i].Data[key] = found(key)
			}
		}
	}
	return c
}

// reference returns a reference to a stand-in's Secret as the Pod has it.
func (c Cluster) reference(secret, key string, optional bool) *podspec.KeyRef {
	switch {
	case c != WithPolicy:
		return &podspec.KeyRef{Name: secret, Key: key, Optional: optional}
	case optional:
		return &podspec.KeyRef{Name: secret + ".optional.envfile.nri", Key: key, Optional: true}
	}
	return &podspec.KeyRef{Name: secret + ".envfile.nri", Key: key, Optional: true}
}
