package resolve

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// An expander returns the value that replaces $(name), if there is one.
type expander func(name string) (value string, found bool)

// referring returns the variables of env that refer to a name of the expander's, and are not such a
// name themselves: in order, and as a set.
func (e expander) referring(ctx context.Context, env []string) (names []string, isListed map[string]bool, err error) {
	isListed = map[string]bool{}
	for batch := range slices.Chunk(env, batchSize) {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		for _, entry := range batch {
			name, value, _ := strings.Cut(entry, "=")
			if !e.changes(value) || isListed[name] {
				continue
			}
			if _, replaced := e(name); replaced {
				continue
			}
			names, isListed[name] = append(names, name), true
			if len(names) > source.MaxVars {
				return nil, nil, source.TooMany("expand")
			}
		}
	}
	return names, isListed, nil
}

// apply calls set with the expanded text, if that differs. A few references can make it huge, so it
// stops as soon as the text is too long.
func (e expander) apply(what, text string, set func(value string) error) error {
	if !e.changes(text) {
		return nil
	}
	var expanded strings.Builder
	for piece := range e.pieces(text) {
		if expanded.Len()+len(piece) > source.MaxStringBytes {
			return source.TooLong(what)
		}
		expanded.WriteString(piece)
	}
	return set(expanded.String())
}

// changes reports whether the text refers to a name of the expander's.
func (e expander) changes(text string) bool {
	for first := range e.pieces(text) {
		return len(first) < len(text)
	}
	return false
}

// pieces yields the literal text and the values that make up the expansion, in one pass. Going from
// each ")" back to the nearest "$(" keeps the time linear.
func (e expander) pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		literal, at := 0, 0
		for part := range strings.SplitAfterSeq(text, ")") {
			inner, closed := strings.CutSuffix(part, ")")
			if open := strings.LastIndex(inner, "$("); closed && open >= 0 {
				if value, found := e(inner[open+len("$("):]); found {
					if !yield(text[literal:at+open]) || !yield(value) {
						return
					}
					literal = at + len(part)
				}
			}
			at += len(part)
		}
		yield(text[literal:])
	}
}
