package spec

import (
	"cmp"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/yamlnode"
)

// parseLong reads YAML or JSON in the shapes of the Pod API.
func parseLong(value string) (*Spec, error) {
	root, err := yamlnode.Parse(value)
	if err != nil {
		return nil, err
	}
	s := &Spec{OnConflict: Override}
	err = yamlnode.Fields{
		"envFrom":    yamlnode.List(&s.EnvFrom, readSource),
		"env":        yamlnode.List(&s.Env, readSelector),
		"onConflict": yamlnode.OneOf(&s.OnConflict, Override, Keep, Fail),
		"expand":     yamlnode.Bool(&s.Expand),
	}.Read(root)
	if err == nil && len(s.EnvFrom)+len(s.Env) == 0 {
		err = errors.New("no file is named; add envFrom or env")
	}
	return s, err
}

func readSource(node *yaml.Node) (source FileEnvSource, err error) {
	err = yamlnode.Fields{
		"prefix":  yamlnode.String(&source.Prefix),
		"fileRef": readFile(&source.File, &source.Optional, yamlnode.Fields{}),
	}.Read(node, "fileRef")
	if err == nil && source.Prefix != "" {
		err = yamlnode.At(node, "prefix", envfile.CheckName(source.Prefix))
	}
	return source, err
}

func readSelector(node *yaml.Node) (selector FileKeySelector, err error) {
	ref := readFile(&selector.File, &selector.Optional, yamlnode.Fields{"key": yamlnode.String(&selector.Key)})
	err = yamlnode.Fields{
		"name":      yamlnode.String(&selector.Name),
		"valueFrom": func(n *yaml.Node) error { return yamlnode.Fields{"fileKeyRef": ref}.Read(n, "fileKeyRef") },
	}.Read(node, "name", "valueFrom")
	return selector, cmp.Or(err,
		yamlnode.At(node, "name", envfile.CheckName(selector.Name)),
		yamlnode.At(node, "key", envfile.CheckName(selector.Key)))
}

// readFile reads the fields that fileRef and fileKeyRef share, beside those given.
func readFile(file *File, optional *bool, fields yamlnode.Fields) yamlnode.Reader {
	return func(node *yaml.Node) (err error) {
		var volume, name string
		format := envfile.Auto
		fields["volumeName"] = yamlnode.String(&volume)
		fields["path"] = yamlnode.String(&name)
		fields["format"] = yamlnode.OneOf(&format, envfile.Formats()...)
		fields["optional"] = yamlnode.Bool(optional)
		if err := fields.Read(node, "volumeName", "path"); err != nil {
			return err
		}
		*file, err = newFile(volume, name, format)
		return yamlnode.At(node, "file", err)
	}
}
