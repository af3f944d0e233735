package kubeenv

import (
	"context"
	"errors"
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// CheckMirror refuses a static pod whose Pod is not what the kubelet ran. The kubelet runs a static
// pod from its manifest. The API server has only a mirror of that, which admission may have changed.
//
// Every item of env and every argument must give the text that the runtime shows. referring names the
// variables in which the runtime shows a $(NAME) of the files, and refers finds one in an argument.
// The Pod must have the text of each of those.
func (r *Replay) CheckMirror(ctx context.Context, args, referring []string, refers func(arg string) bool) error {
	for at, item := range r.env {
		switch v := r.places.Vars.Find(item.Name); {
		case item.skipped:
		case !r.isShown(item.Name):
			return mirrorDiffers(item.Name)
		case !r.ran.isLast(item.Name, at):
		case !item.IsFetched():
			if err := r.checkText(ctx, item.Name, item.Value, at, r.shown[item.Name]); err != nil {
				return err
			}
		case v != nil && r.Keeps(v) && v.Value != r.shown[v.Name]:
			// If only the mirror has this item, the value shown is the image's, and the file should win.
			return fault.New(fault.Unsupported, "%s: the static pod's env has a valueFrom for %s too, which cannot be checked against its manifest; "+
				"remove one of them", v.Origin, fault.Clip(v.Name))
		}
	}
	for _, name := range referring {
		if d := r.ran.meaning(name, len(r.env)); d.position == inherited || r.env[d.position].IsFetched() {
			return mirrorDiffers(name)
		}
	}
	texts := slices.Concat(r.places.container.Command, r.places.container.Args)
	first := len(args) - len(texts)
	if first < 0 || first > 0 && len(r.places.container.Command) > 0 || slices.ContainsFunc(args[:first], refers) {
		return mirrorDiffers("the arguments")
	}
	for i, text := range texts {
		if err := r.checkText(ctx, Argument(first+i), text, len(r.env), args[first+i]); err != nil {
			return err
		}
	}
	return nil
}

// checkText checks that the kubelet can have made what the runtime shows of a text.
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
	return fault.New(fault.Unsupported, "precedence: %s: the static pod's mirror differs from what the runtime shows, so admission or another NRI plugin "+
		"may have changed one of them; set precedence: file, or have admission skip mirror pods and create the pod anew", fault.Clip(what))
}
