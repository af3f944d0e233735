package kubeenv

import (
	"context"
	"errors"
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// CheckMirror refuses a static pod if its Pod in the API server differs from what the kubelet ran. The kubelet
// runs a static pod from its manifest. The API server has only a mirror pod, which admission may have changed.
//
// Every item of env and every argument must expand to the text that the runtime shows. The Pod must also contain
// each text that refers to the files' variables. referring lists the variables with such a text, and refers
// reports whether an argument is such a text.
func (r *Replay) CheckMirror(ctx context.Context, args, referring []string, refers func(arg string) bool) error {
	for at, item := range r.env {
		switch v := r.places.Vars.Find(item.Name); {
		case item.skipped:
		case !r.isShown(item.Name):
			return mirrorDiffers(item.Name)
		case !r.asItRan.isLast(item.Name, at):
		case !item.IsFetched():
			if err := r.checkText(ctx, item.Name, item.Value, at, r.shown[item.Name]); err != nil {
				return err
			}
		case v != nil && r.Keeps(v) && v.Value != r.shown[v.Name]:
			// If only the mirror has this item, the value shown is the image's, and the file should win.
			return fault.New(fault.Unsupported,
				"%s: the static pod's env has a valueFrom for %s too, which cannot be checked against its manifest; remove one of them",
				v.Origin, fault.Clip(v.Name))
		}
	}
	for _, name := range referring {
		if d := r.asItRan.definitionAt(name, len(r.env)); d.position == inherited || r.env[d.position].IsFetched() {
			return mirrorDiffers(name)
		}
	}
	texts := slices.Concat(r.places.container.Command, r.places.container.Args)
	// Only the image's entrypoint may come before the Pod's texts, and only if the Pod has no command.
	first := len(args) - len(texts)
	isWrongCount := first < 0 || first > 0 && len(r.places.container.Command) > 0
	if isWrongCount || slices.ContainsFunc(args[:first], refers) {
		return mirrorDiffers("the arguments")
	}
	for i, text := range texts {
		if err := r.checkText(ctx, Argument(first+i), text, len(r.env), args[first+i]); err != nil {
			return err
		}
	}
	return nil
}

// checkText checks that the kubelet could have expanded text to shown.
func (r *Replay) checkText(ctx context.Context, what, text string, at int, shown string) error {
	without := expansion{Replay: r}
	if err := without.addText(text, at); err != nil {
		return err
	}
	err := without.formula.match(shown, &r.steps, func() error { return errEnough })
	switch {
	case errors.Is(err, errEnough):
		return ctx.Err()
	case err == nil:
		return mirrorDiffers(what)
	}
	return err
}

func mirrorDiffers(what string) error {
	return fault.New(fault.Unsupported,
		"precedence: %s: the static pod's mirror differs from what the runtime shows, "+
			"so admission or another NRI plugin may have changed one of them; "+
			"set precedence: file, or have admission skip mirror pods and create the pod again",
		fault.Clip(what))
}
