package spec

import (
	"cmp"
	"errors"
	"path"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/yamlnode"
)

// parseLong reads the long form: YAML or JSON whose envFrom and env are modelled on the Pod API.
func parseLong(value string) (*Spec, error) {
	root, err := yamlnode.Parse(value)
	if err != nil {
		return nil, err
	}
	return readSpec(root)
}

// parseLongStandIn is parseLong for a stand-in. The container's references to the Secret decide how a stand-in's
// keys rank, so the fields about precedence are refused.
func parseLongStandIn(value string) (*Spec, error) {
	root, err := yamlnode.Parse(value)
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"precedence", "onConflict", "expand"} {
		if yamlnode.Has(root, field) {
			return nil, errors.New("a stand-in has the precedence of its Secret, and $(NAME) sees it; remove " + field)
		}
	}
	return readSpec(root)
}

func readSpec(root *yaml.Node) (*Spec, error) {
	const ignore OnChange = "ignore"
	s := &Spec{OnConflict: Override}
	err := yamlnode.Fields{
		"envFrom":    yamlnode.List(&s.EnvFrom, readSource),
		"env":        yamlnode.List(&s.Env, readSelector),
		"precedence": yamlnode.OneOf(&s.Precedence, FilePrecedence, KubernetesPrecedence),
		"onConflict": yamlnode.OneOf(&s.OnConflict, Override, Keep, Fail),
		"expand":     yamlnode.Bool(&s.Expand),
		"onChange":   yamlnode.OneOf(&s.OnChange, ignore, OnChangeWarn, OnChangeRestart),
	}.Read(root)
	if s.OnChange == ignore {
		s.OnChange = OnChangeIgnore
	}
	switch {
	case err != nil:
		return nil, err
	case len(s.EnvFrom)+len(s.Env) == 0:
		return nil, errors.New("no file is named; add envFrom or env")
	case !yamlnode.Has(root, "onConflict") && !yamlnode.Has(root, "expand"):
		s.Precedence = cmp.Or(s.Precedence, KubernetesPrecedence)
	case s.Precedence == KubernetesPrecedence:
		return nil, errors.New("precedence: kubernetes resolves conflicts and expands $(NAME) by itself; remove onConflict and expand")
	default:
		s.Precedence = FilePrecedence
	}
	return s, nil
}

func readSource(node *yaml.Node) (from source.FileEnvSource, err error) {
	if node.Kind == yaml.ScalarNode {
		var item string
		if err := yamlnode.String(&item)(node); err != nil {
			return from, err
		}
		from.File, err = parseItem(item, "give each file an item of its own, and use fileRef for such a path")
		return from, yamlnode.At(node, "envFrom", err)
	}
	err = yamlnode.Fields{
		"trimPrefix": yamlnode.String(&from.TrimPrefix),
		"uppercase":  yamlnode.Bool(&from.Uppercase),
		"prefix":     yamlnode.String(&from.Prefix),
		"fileRef":    readFile(&from.File, &from.Optional, yamlnode.Fields{}),
	}.Read(node, "fileRef")
	if err == nil && from.Prefix != "" {
		err = yamlnode.At(node, "prefix", envfile.CheckName(from.Prefix))
	}
	return from, err
}

func readSelector(node *yaml.Node) (selector source.FileKeySelector, err error) {
	ref := readFile(&selector.File, &selector.Optional, yamlnode.Fields{"key": yamlnode.String(&selector.Key)})
	err = yamlnode.Fields{
		"name":      yamlnode.String(&selector.Name),
		"valueFrom": func(n *yaml.Node) error { return yamlnode.Fields{"fileKeyRef": ref}.Read(n, "fileKeyRef") },
	}.Read(node, "name", "valueFrom")
	if err != nil {
		return selector, err
	}
	if err := envfile.CheckName(selector.Name); err != nil {
		return selector, yamlnode.At(node, "name", err)
	}
	err = completeKey(&selector)
	return selector, yamlnode.At(node, "key", err)
}

// completeKey checks a selector's key. With format: value the file's only key is the file's name, and completeKey
// fills that in.
func completeKey(s *source.FileKeySelector) error {
	switch name := path.Base(s.Path); {
	case s.Format != envfile.Value && s.Key == "":
		return errors.New("the name is empty; add the key, or set format: value to take the whole file")
	case s.Format != envfile.Value:
		return envfile.CheckName(s.Key)
	case s.Key != "" && s.Key != name:
		return errors.New("format: value takes the whole file; remove the key, and name the file in path")
	default:
		s.Key = name
		return nil
	}
}

// readFile returns a reader for the given fields and for those that fileRef and fileKeyRef share.
func readFile(file *File, optional *bool, fields yamlnode.Fields) yamlnode.Reader {
	return func(node *yaml.Node) (err error) {
		var volume, name string
		options := source.Options{Format: envfile.Auto}
		fields["volumeName"] = yamlnode.String(&volume)
		fields["path"] = yamlnode.String(&name)
		fields["optional"] = yamlnode.Bool(optional)
		fields["format"] = yamlnode.OneOf(&options.Format, envfile.Formats()...)
		fields["select"] = yamlnode.String(&options.Select)
		fields["nested"] = yamlnode.OneOf(&options.Nested, envfile.NestedRefuse, envfile.NestedJSON, envfile.NestedSkip, envfile.NestedFlatten)
		fields["decode"] = yamlnode.OneOf(&options.Decode, envfile.Base64)
		if err := fields.Read(node, "volumeName", "path"); err != nil {
			return err
		}
		*file, err = newFile(volume, name, options)
		return yamlnode.At(node, "file", err)
	}
}
