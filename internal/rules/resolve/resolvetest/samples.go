package resolvetest

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

//go:embed testdata/sources.jsonl
var samples string

// A Sample is a model-labelled case of what real tools write. It has the files of the volume v, an annotation, and
// either the expected variables or the expected refusal.
type Sample struct {
	Name       string
	Files, Env map[string]string
	Annotation Annotation
	Want       map[string]string
	Refuse     string   // the refusal's reason
	Says       []string // texts that the refusal must contain
	Hides      []string // texts that the refusal must not contain
}

// An Annotation is the short form as a string, or the long form as an object.
type Annotation string

// UnmarshalJSON keeps an object as its text.
func (a *Annotation) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Annotation(data)
	return nil
}

// Samples returns all the samples.
func Samples() (all []Sample, err error) {
	for line := range strings.Lines(samples) {
		var sample Sample
		if err := json.Unmarshal([]byte(line), &sample); err != nil {
			return nil, err
		}
		all = append(all, sample)
	}
	return all, nil
}

// CheckRefusal checks a message that holds "REASON: DETAIL".
func (s Sample) CheckRefusal(message string) (err error) {
	for _, part := range append([]string{s.Refuse + ": "}, s.Says...) {
		if !strings.Contains(message, part) {
			err = errors.Join(err, fmt.Errorf("no %q in %q", part, message))
		}
	}
	for _, part := range s.Hides {
		if strings.Contains(message, part) {
			err = errors.Join(err, fmt.Errorf("%q is in %q", part, message))
		}
	}
	return err
}
