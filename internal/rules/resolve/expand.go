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

// referring returns the names of the variables in env that have a $(NAME) which the expander can replace. It
// leaves out variables that the expander itself has a value for. The names are returned both in order and as a
// set.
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
			names = append(names, name)
			isListed[name] = true
			if len(names) > source.MaxVars {
				return nil, nil, source.TooMany("expand")
			}
		}
	}
	return names, isListed, nil
}

// apply calls set with the expanded text, if there is anything to replace. A few references can make the result
// huge, so apply fails as soon as the result is too long. what names the text in that error.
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

// changes reports whether the text has a $(NAME) that the expander can replace.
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
		literal := 0 // where the text starts that has not been yielded yet
		at := 0      // where part starts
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
