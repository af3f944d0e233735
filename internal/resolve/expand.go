package resolve

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// expand replaces $(NAME), for the names that set gives the container, in the container's other
// variables and its arguments. Each result is measured before it is built.
func expand(set *varSet, container Container, own map[string]string, size *meter) (Result, error) {
	result := Result{Vars: set.vars}
	done := map[string]bool{}
	for _, entry := range container.Env {
		name, _, _ := strings.Cut(entry, "=")
		if _, ours := set.value(name); ours || done[name] {
			continue
		}
		done[name] = true
		if length, changes := set.measure(own[name]); changes {
			if err := size.addVar(name, length); err != nil {
				return Result{}, err
			}
			result.Vars = append(result.Vars, Var{Name: name, Value: set.replace(own[name]), Effect: Expanded})
		}
	}
	for i, arg := range container.Args {
		if length, changes := set.measure(arg); changes {
			if err := size.addString("argument "+strconv.Itoa(i), length); err != nil {
				return Result{}, err
			}
			if result.Args == nil {
				result.Args = slices.Clone(container.Args)
			}
			result.Args[i] = set.replace(arg)
		}
	}
	return result, nil
}

// value returns the value of a name that the files give the container.
func (s *varSet) value(name string) (string, bool) {
	i, found := s.index[name]
	if !found || s.vars[i].Effect == Kept {
		return "", false
	}
	return s.vars[i].Value, true
}

func (s *varSet) measure(text string) (length int, changes bool) {
	count := 0
	for piece := range s.pieces(text) {
		length += len(piece)
		count++
	}
	return length, count > 1
}

func (s *varSet) replace(text string) string {
	return strings.Join(slices.Collect(s.pieces(text)), "")
}

// pieces yields the literal text and the values that make up the expansion, in one pass. Going from
// each ")" back to the nearest "$(" keeps the time linear.
func (s *varSet) pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		literal, at := 0, 0
		for part := range strings.SplitAfterSeq(text, ")") {
			inner, closed := strings.CutSuffix(part, ")")
			if open := strings.LastIndex(inner, "$("); closed && open >= 0 {
				if value, found := s.value(inner[open+len("$("):]); found {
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
