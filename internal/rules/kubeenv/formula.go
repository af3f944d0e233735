package kubeenv

import (
	"context"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// recompute returns what a text becomes with the files, given what the runtime shows without them.
func (r *Replay) recompute(ctx context.Context, what, text string, at int, shown string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	without := expansion{Replay: r}
	with := expansion{Replay: r, useFiles: true}
	if err := without.addText(text, at); err != nil {
		return "", err
	}
	if err := with.addText(text, at); err != nil {
		return "", err
	}
	return r.solve(what, without.formula, shown, with.formula)
}

// An expansion turns a text into a formula, as the kubelet would expand it with or without the files.
type expansion struct {
	*Replay
	useFiles bool
	formula  formula
}

func (e *expansion) addText(text string, at int) error {
	for piece := range podspec.Pieces(text) {
		if err := e.steps.add(termCost + len(piece.Text)/bytesPerStep); err != nil {
			return err
		}
		if !piece.IsRef {
			e.addKnown(piece.Text)
			continue
		}
		if err := e.addReference(piece.Text, at); err != nil {
			return err
		}
	}
	return nil
}

func (e *expansion) addReference(name string, at int) error {
	d := e.asItRan.definitionAt(name, at)
	file := e.fileVar(name, at)
	switch {
	case !e.useFiles || !e.mayChange(name, at):
		return e.addUnchanged(d)
	case file != nil:
		e.addKnown(file.Value)
		return e.checkLaterEnvFrom(name, at)
	case e.env[d.position].IsOptional():
		return e.undecided(name)
	case e.asItRan.isLast(name, d.position):
		e.addKnown(e.recomputed[name].value)
		return e.recomputed[name].err
	default:
		return e.addItem(d.position)
	}
}

// addUnchanged adds what the kubelet put in the place of a reference.
func (e *expansion) addUnchanged(d definition) error {
	isItem := d.position != inherited
	isLast := e.asItRan.isLast(d.name, d.position)
	switch {
	case !e.isShown(d.name):
		e.addKnown("$(", d.name, ")")
	case !isItem && len(e.asItRan[d.name]) == 0, isLast && e.env[d.position].IsOptional():
		return e.addUnknown(d, true) // The value shown may be the image's, which the kubelet does not see.
	case isLast:
		e.addKnown(e.shown[d.name])
	case isItem && !e.env[d.position].IsFetched():
		return e.addItem(d.position)
	case isItem || podspec.MayInherit(e.places.envFrom, d.name):
		return e.addUnknown(d, false) // A later item has overwritten the value.
	default:
		e.addKnown("$(", d.name, ")")
	}
	return nil
}

// addItem adds the text of an item. It is needed when a later item has overwritten the value, so that the runtime
// does not show it.
func (e *expansion) addItem(at int) error {
	if err := e.steps.add(nestingCost); err != nil {
		return err
	}
	return e.addText(e.env[at].Value, at)
}

// addKnown adds known texts. It does not copy them, so that a formula stays small.
func (e *expansion) addKnown(texts ...string) {
	for _, text := range texts {
		e.formula = append(e.formula, &term{value: text})
	}
}

// addUnknown adds an unknown for a definition. All references to one definition share one term. If
// isShown, the unknown has two choices: the value that the runtime shows, or the unexpanded $(NAME).
func (e *expansion) addUnknown(d definition, isShown bool) error {
	unknown, exists := e.unknowns[d]
	if !exists {
		if err := e.steps.add(nestingCost); err != nil {
			return err
		}
		unknown = &term{open: true, name: d.name}
		if isShown {
			unknown.choices = []string{e.shown[d.name], podspec.Reference(d.name)}
		}
		e.unknowns[d] = unknown
	}
	e.formula = append(e.formula, unknown)
	return nil
}

func (r *Replay) undecided(name string) error {
	return fault.New(fault.Unsupported,
		"%s: the files affect %s only if the key of its optional valueFrom is missing, which the runtime does not show; "+
			"remove that item from the pod's env, or its optional: true",
		r.places.wording.subject, fault.Clip(name))
}
