// Package envfile reads files of environment variables.
//
// It gives the right value or a refusal. Nothing is run, only [Compose] expands references, and
// where the common readers of a syntax disagree about a value, the file is refused with the quoting
// or format that removes the doubt. Errors never hold text of the file, which is often secret. Time and
// memory are linear in the input.
//
// The grammar of each format is in docs/formats.md of this module.
package envfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Var is one variable. Its value is UTF-8 without NUL, and its name passes [CheckName] unless
// [Options] turn that check off.
type Var struct {
	Name  string
	Value string
	// Line is where the last definition of the name starts, counted from 1. It is 0 from [ParseDir].
	Line int
}

// A Format names a syntax.
type Format string

// The formats.
const (
	Auto        Format = "auto"        // JSON if the first non-blank character is { or [, else Env
	Env         Format = "env"         // what the common .env readers and shells agree on
	Kubernetes  Format = "kubernetes"  // the syntax of the native fileKeyRef: NAME='literal'
	Shell       Format = "shell"       // a shell's assignments, without expansions or commands
	Dotenv      Format = "dotenv"      // Env with a literal $ and escapes such as \n
	Raw         Format = "raw"         // docker --env-file: all after the first = is the value
	JSON        Format = "json"        // an object, or an array of name and value objects
	Dir         Format = "dir"         // a file a variable; see ParseDir
	Value       Format = "value"       // the file is one value; see Options.Name
	Compose     Format = "compose"     // Docker Compose's .env, with ${NAME} references
	Properties  Format = "properties"  // Java's, in UTF-8
	DownwardAPI Format = "downwardAPI" // the kubelet's files of labels and annotations
)

// Formats lists every format.
func Formats() []Format {
	return []Format{Auto, Env, Kubernetes, Shell, Dotenv, Raw, JSON, Dir, Value, Compose, Properties, DownwardAPI}
}

// Parse returns the variables of data, each name once, in the order in which the names first
// appear. The last definition of a name wins, except in JSON, which refuses duplicates.
//
// If data is at fault, the error is a [*SyntaxError] and no variables are returned. The result does
// not refer to data. The format [Value] needs a name, and so [Options.Parse].
func Parse(data []byte, format Format) ([]Var, error) {
	if err := checkFormat(format); err != nil {
		return nil, err
	}
	return Options{Format: format}.Parse(data)
}

// Parse is the function [Parse], with options.
func (o Options) Parse(data []byte) ([]Var, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	switch {
	case o.Format == Dir:
		return nil, errors.New("format dir reads a directory, and this is a file; choose another format")
	case o.Format == Value && o.Name == "":
		return nil, errors.New("format value names the variable after its file, and this input has no name")
	}
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	vars, format := newCollector(o), o.formatOf(text)
	if err := parse(text, format, vars); err != nil {
		switch ciphertext := strings.Index(text, sopsPrefix); {
		case err.Err != nil, format == Value:
		case ciphertext >= 0: // Any other advice would lead towards the ciphertext.
			err = refuse(text, ciphertext, causeSops, fixSops)
		case format != Properties && (format != JSON || err.Cause == causeNotJSON): // It may be lines of NAME=value.
			advise(err, text, format)
		}
		return nil, err
	}
	return vars.result()
}

// formatOf returns the format to read text with, which is never Auto.
func (o Options) formatOf(text string) Format {
	if !o.isAuto() {
		return o.Format
	}
	start := strings.TrimLeft(text, jsonSpace)
	if o.needsJSON() || strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		return JSON
	}
	return Env
}

func parse(text string, format Format, vars *collector) *SyntaxError {
	switch format {
	case JSON:
		return parseJSON(text, vars)
	case Properties:
		return parseProperties(text, vars)
	case Value:
		return parseValue(text, vars)
	default:
		return parseLines(text, format, vars)
	}
}

// Options say how to read a file. The zero value reads all of it as [Auto].
type Options struct {
	Format Format
	// Select is a JSON Pointer (RFC 6901) to the object, or array of items, to read. If it finds
	// nothing or null, the error is [ErrNotFound].
	Select string
	// Nested says what becomes of a JSON value that is an object or an array.
	Nested Nested
	// Decode is the encoding of each value.
	Decode Decoding
	// Name is the name of the one variable of the format [Value].
	Name string

	// Keys, unless nil, are the only names to return, and they need not pass [CheckName]. In JSON and
	// in a directory the other entries may hold anything, and a wanted null counts as absent.
	Keys []string
	// OtherKey and DeeperKey, unless nil, help a caller to explain why one of Keys is absent. OtherKey
	// gets each name in a file that Keys leaves out, perhaps more than once, but not that of a line
	// such as `abc=`, which may be a token. DeeperKey gets each of Keys that is also a name inside a
	// JSON member that Keys leaves out.
	OtherKey, DeeperKey func(name string)
	// AnyName leaves [CheckName] to a caller that renames the variables. A format's own grammar for
	// names still holds.
	AnyName bool
	// Lookup gives [Compose] the value of a name that no earlier line defines. It is called only when
	// the value is needed, and once for a name. Its error ends parsing, and is wrapped in the result.
	Lookup func(name string) (value string, found bool, err error)
	// MaxVars, unless 0, ends parsing with [ErrTooLarge] at the first variable over that number.
	// It also bounds the names that have to be remembered: in Compose those that Keys leaves out, in
	// Shell those that are read-only, and in JSON those of the nulls, objects and arrays that are not values themselves.
	MaxVars int
}

// Nested is a way to treat an object or an array where a value should be. Under all but
// NestedRefuse, null sets nothing.
type Nested string

// The values of [Options.Nested].
const (
	NestedRefuse Nested = "refuse" // the default
	NestedJSON   Nested = "json"   // the value is its JSON as written, less white space
	NestedSkip   Nested = "skip"   // it sets nothing
	// NestedFlatten makes a variable of each value inside. Its name is the path to it, joined with
	// "__", with the items of an array numbered from 0.
	NestedFlatten Nested = "flatten"
)

// A Decoding is an encoding to take off each value.
type Decoding string

// Base64 is padded base64 in either alphabet of RFC 4648, which may be wrapped.
const Base64 Decoding = "base64"

// Validate reports options that are unknown, or that do not go together.
func (o Options) Validate() error {
	if o.Format != "" {
		if err := checkFormat(o.Format); err != nil {
			return err
		}
	}
	switch {
	case !o.refusesNested() && o.Nested != NestedJSON && o.Nested != NestedSkip && o.Nested != NestedFlatten:
		return fmt.Errorf("unknown nested %.32q; choose from %s, %s, %s, %s", o.Nested, NestedRefuse, NestedJSON, NestedSkip, NestedFlatten)
	case o.Decode != "" && o.Decode != Base64:
		return fmt.Errorf("unknown decode %.32q; the only one is %s", o.Decode, Base64)
	case o.needsJSON() && !o.isAuto() && o.Format != JSON:
		return errors.New("select and nested are for JSON; leave them out, or set format: json")
	}
	return checkPointer(o.Select)
}

func checkFormat(format Format) error {
	if slices.Contains(Formats(), format) {
		return nil
	}
	var names []string
	for _, known := range Formats() {
		names = append(names, string(known))
	}
	return fmt.Errorf("unknown format %.32q; choose from %s", format, strings.Join(names, ", "))
}

func (o Options) isAuto() bool        { return o.Format == "" || o.Format == Auto }
func (o Options) refusesNested() bool { return o.Nested == "" || o.Nested == NestedRefuse }
func (o Options) needsJSON() bool     { return o.Select != "" || !o.refusesNested() }

// A collector gathers the wanted variables of any format in order, each name once.
type collector struct {
	Options
	vars  []Var
	index map[string]int // into vars; with Keys, it has an entry for each and no others
}

const (
	notYetSeen = -1 // in collector.index
	// maxExpected bounds the room made in advance, since a long file may repeat one name.
	maxExpected = 1 << 14
)

func newCollector(o Options) *collector {
	c := &collector{Options: o, index: make(map[string]int, len(o.Keys))}
	for _, key := range o.Keys {
		c.index[key] = notYetSeen
	}
	return c
}

// expect makes room for about n variables, before the first is added.
func (c *collector) expect(n int) {
	if c.Keys == nil {
		n = min(n, maxExpected)
		c.vars, c.index = make([]Var, 0, n), make(map[string]int, n)
	}
}

func (c *collector) wants(name string) bool {
	if c.Keys == nil {
		return true
	}
	_, wanted := c.index[name]
	return wanted
}

func (c *collector) has(name string) bool {
	i, found := c.index[name]
	return found && i != notYetSeen
}

// checkName applies CheckName, unless the caller is going to give the variable another name.
func (c *collector) checkName(name string) error {
	if c.AnyName || c.Keys != nil {
		return nil
	}
	return CheckName(name)
}

// add keeps v if it is wanted. It replaces an earlier variable of the same name. Every format's values
// pass through here without their quotes and escapes, so this is where marks are refused.
func (c *collector) add(v Var) *SyntaxError {
	i, found := c.index[v.Name]
	switch {
	case found && i != notYetSeen:
		c.vars[i] = v
	case found || c.Keys == nil:
		if c.exceeds(len(c.vars) + 1) {
			return c.tooMany(v, "select the keys that are needed")
		}
		c.index[v.Name] = len(c.vars)
		c.vars = append(c.vars, v)
	default:
		if c.OtherKey != nil && strings.Trim(v.Value, "=") != "" {
			c.OtherKey(v.Name)
		}
		return nil
	}
	return checkMarks(v)
}

func (c *collector) exceeds(n int) bool { return c.MaxVars > 0 && n > c.MaxVars }

func (c *collector) tooMany(v Var, fix string) *SyntaxError {
	return refuseVar(v, fmt.Sprintf("over the limit of %d variables", c.MaxVars), fix).wrapping(ErrTooLarge)
}

// result returns the variables, decoded.
func (c *collector) result() ([]Var, error) {
	for i := range c.vars {
		v := &c.vars[i]
		if c.Decode == Base64 && !isCiphertext(v.Value) {
			if err := decodeBase64(v); err != nil {
				return nil, err
			}
		}
		if isCiphertext(v.Value) {
			return nil, refuseVar(*v, causeSops, fixSops)
		}
	}
	if len(c.vars) < cap(c.vars)/2 {
		return slices.Clone(c.vars), nil
	}
	return c.vars, nil
}

func decodeBase64(v *Var) *SyntaxError {
	alphabet := base64.StdEncoding
	if strings.ContainsAny(v.Value, "-_") {
		alphabet = base64.URLEncoding
	}
	data, err := alphabet.Strict().DecodeString(v.Value)
	if err != nil {
		return refuseVar(*v, "the value is not padded base64", "leave out decode, or select only the keys that are encoded")
	}
	v.Value = string(data)
	if !isText(v.Value) {
		return refuseVar(*v, "the decoded value holds a NUL byte or invalid UTF-8", "leave out decode, and have the app decode it")
	}
	return nil
}
