package kubeenv

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// A term is a known text or an unknown. An unknown is open until match tries a value for it.
type term struct {
	value   string
	open    bool
	name    string   // of the variable that an unknown stands for
	choices []string // the possible values of an unknown; nil allows any text
}

// A formula is a text, split into terms.
type formula []*term

// errEnough ends the search for matches.
var errEnough = errors.New("further matches cannot change the answer")

// solve finds values for the unknowns so that the formula given equals the text shown. It returns the text of the
// formula wanted with those values. If several sets of values fit, they must all give the same text. Every unknown
// in wanted must also be in given.
func (r *Replay) solve(what string, given formula, shown string, wanted formula) (string, error) {
	var answers []string
	firstUnknown := slices.IndexFunc(wanted, func(t *term) bool { return t.open })
	err := given.match(shown, &r.steps, func() error {
		answer, err := wanted.text(what, &r.steps)
		if err != nil {
			return err
		}
		if !slices.Contains(answers, answer) {
			answers = append(answers, answer)
		}
		if firstUnknown < 0 || len(answers) > 1 {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return "", err
	case len(answers) == 0:
		return "", r.mismatch(what)
	case len(answers) > 1:
		return "", fault.New(fault.Unsupported,
			"%s: %s needs the value that $(%s) had before the pod's env replaced it, which the runtime does not show; "+
				"in env, set each name once, before it is used",
			r.places.wording.subject, fault.Clip(what), fault.Clip(wanted[firstUnknown].name))
	}
	return answers[0], nil
}

// match calls found for each set of values for the open terms that makes the formula equal to the text. It stops
// at the first error.
func (f formula) match(text string, work *steps, found func() error) error {
	for ; len(f) > 0 && !f[0].open; f = f[1:] {
		if err := work.add(1 + min(len(text), len(f[0].value))/bytesPerStep); err != nil {
			return err
		}
		rest, matches := strings.CutPrefix(text, f[0].value)
		if !matches {
			return nil
		}
		text = rest
	}
	switch {
	case len(f) == 0 && text == "":
		return found()
	case len(f) == 0:
		return nil
	}
	unknown := f[0]
	unknown.open = false
	defer func() { unknown.open = true }()
	for value := range unknown.candidates(text) {
		unknown.value = value
		if err := f.match(text, work, found); err != nil {
			return err
		}
	}
	return nil
}

// candidates yields the possible values of an unknown that is at the start of a text.
func (t *term) candidates(text string) iter.Seq[string] {
	if t.choices != nil {
		return slices.Values(t.choices)
	}
	return func(yield func(string) bool) {
		for end := range len(text) + 1 {
			if !yield(text[:end]) {
				return
			}
		}
	}
}

// text joins the formula's terms. It checks the length before it allocates.
func (f formula) text(what string, work *steps) (string, error) {
	length := 0
	for _, t := range f {
		length += len(t.value)
	}
	if length > source.MaxStringBytes {
		return "", source.TooLong(what)
	}
	var text strings.Builder
	text.Grow(length)
	for _, t := range f {
		text.WriteString(t.value)
	}
	return text.String(), work.add(len(f) + length/bytesPerStep)
}

func (r *Replay) mismatch(what string) error {
	return fault.New(fault.Unsupported,
		"%s: %s: the runtime's text differs from the Pod's, so another NRI plugin may have changed it; "+
			"give this plugin a lower --index%s",
		r.places.wording.subject, fault.Clip(what), r.places.wording.moreAdvice)
}

// The work of one replay is counted in steps, each of which compares or copies a few bytes. The work needs a
// limit: each item that sets a name again can double the length of a formula, and each unknown multiplies the
// matches to try.
const (
	maxSteps     = 2 << 20
	bytesPerStep = 64
	termCost     = 64
	nestingCost  = 1024 // the cost of a recursive call; charging it limits the depth of the stack
)

type steps struct {
	taken   int
	subject string // starts the refusal's message
}

func (s *steps) add(count int) error {
	s.taken += count
	if s.taken > maxSteps {
		return fault.New(fault.TooLarge,
			"%s: the container's $(NAME) references are too many or too complex to follow; "+
				"in env, set each name once, before it is used",
			s.subject)
	}
	return nil
}
