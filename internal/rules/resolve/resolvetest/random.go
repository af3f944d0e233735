package resolvetest

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Random returns the case for a seed. It uses few names, so that they collide in every possible way. They include
// the names that are set by containerd, by the test image with variables, and by a Service called link. The
// container runs the probe program.
func Random(seed uint64) Case {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	c := Case{
		EnvFrom: repeat(g.IntN(3), g.source),
		Env:     repeat(g.IntN(7), g.item),
		Args:    append([]string{"report"}, repeat(g.IntN(4), g.text)...),
		Files:   repeat(1+g.IntN(2), g.file),
		Keys:    repeat(g.IntN(2)*g.IntN(3), g.fetched),
	}
	if g.IntN(2) == 0 {
		split := 1 + g.IntN(len(c.Args))
		c.Command = append([]string{"/bin/probe"}, c.Args[:split]...)
		c.Args = c.Args[split:]
	}
	return c
}

// Ordinary returns [Random] without the things that real pods seldom do. Its env sets each name once and has no
// optional items. It sets none of the image's names. A unique text follows each reference in env.
func Ordinary(seed uint64) Case {
	c := Random(seed)
	seen := map[string]bool{}
	isOfImage := func(name string) bool { return strings.HasPrefix(name, "IMAGE_") }
	c.Env = slices.DeleteFunc(c.Env, func(item Item) bool {
		repeated := seen[item.Name]
		seen[item.Name] = true
		return repeated || item.Optional || isOfImage(item.Name)
	})
	for i, item := range c.Env {
		c.Env[i].Value = ""
		for j, part := range strings.SplitAfter(item.Value, ")") {
			if part != "" {
				c.Env[i].Value += part + "#" + strconv.Itoa(j)
			}
		}
	}
	for _, source := range c.EnvFrom {
		for name := range source.Data {
			if isOfImage(name) {
				delete(source.Data, name)
			}
		}
	}
	return c
}

type generator struct{ *rand.Rand }

func repeat[T any](count int, one func() T) (all []T) {
	for range count {
		all = append(all, one())
	}
	return all
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) name() string {
	if g.IntN(4) > 0 {
		return g.pick("A", "B", "C", "D", "E", "P_A", "P_B")
	}
	return g.pick("IMAGE_A", "IMAGE_EMPTY", "IMAGE_REF", "PATH", "HOSTNAME", "LINK_SERVICE_HOST", "LINK_PORT", "KUBERNETES_SERVICE_PORT")
}

// value returns a value for a file or a ConfigMap. Such a value is never expanded, even if it looks like a
// reference.
func (g generator) value() string {
	unique := "v" + strconv.Itoa(g.IntN(1000))
	return g.pick(unique, unique, unique, unique, "", "same", "$("+g.name()+")", "a $$ b")
}

func (g generator) text() string {
	return strings.Join(repeat(g.IntN(5), func() string {
		if g.IntN(2) == 0 {
			return "$(" + g.name() + ")"
		}
		return g.pick(":", ":", "x", "same", "$$", "$$("+g.name()+")", "$", "$(", ")", "$()", "$(NONE)")
	}), "")
}

func (g generator) source() Source {
	source := Source{Prefix: g.pick("", "", "", "P_"), Data: map[string]string{}}
	for range g.IntN(5) {
		source.Data[g.name()] = g.value()
	}
	return source
}

// file returns a source that is never empty, since the plugin would refuse an empty file.
func (g generator) file() Source {
	source := g.source()
	source.Data[g.name()] = g.value()
	return source
}

func (g generator) item() Item {
	if g.IntN(5) == 0 {
		return g.fetched()
	}
	return Item{Name: g.name(), Value: g.text()}
}

func (g generator) fetched() Item {
	optional := g.IntN(5) == 0
	return Item{Name: g.name(), Value: g.value(), Fetched: true, Optional: optional, Missing: optional && g.IntN(2) == 0}
}
