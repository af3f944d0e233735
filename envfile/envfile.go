// Package envfile reads files of environment variables.
//
// It never guesses a value. If the common readers of a syntax, such as shells and dotenv libraries,
// disagree about a value, the package refuses the file: it returns an error and no variables. The error
// names the quoting or the format that removes the doubt.
//
// No command in a file is ever run, and only the format [Compose] expands references. Errors never
// contain text from the file, which is often secret. Time and memory are linear in the size of the input.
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
	Auto        Format = "auto"        // JSON if the text starts with { or [ after any whitespace, else Env
	Env         Format = "env"         // what the common .env readers and shells agree on
	Kubernetes  Format = "kubernetes"  // the syntax of the native fileKeyRef: NAME='literal'
	Shell       Format = "shell"       // a shell's assignments, without expansions or commands
	Dotenv      Format = "dotenv"      // Env with a literal $ and escapes such as \n
	Raw         Format = "raw"         // docker --env-file: everything after the first = is the value
	JSON        Format = "json"        // an object, or an array of name and value objects
	Dir         Format = "dir"         // a directory with one file for each variable; see ParseDir
	Value       Format = "value"       // the file is one value; see Options.Name
	Compose     Format = "compose"     // Docker Compose's .env, with ${NAME} references
	Properties  Format = "properties"  // a Java properties file, in UTF-8
	DownwardAPI Format = "downwardAPI" // the kubelet's files of labels and annotations
)

// Formats lists every format.
func Formats() []Format {
	return []Format{Auto, Env, Kubernetes, Shell, Dotenv, Raw, JSON, Dir, Value, Compose, Properties, DownwardAPI}
}

// Parse returns the variables of data, each name once, in the order in which the names first
// appear. The last definition of a name wins, except in JSON, which refuses duplicates.
//
// If data is refused, the error is a [*SyntaxError] and no variables are returned. The result shares no
// memory with data. The format [Value] needs a name, so use [Options.Parse] for that format.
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
	vars := newCollector(o)
	format := o.formatOf(text)
	if err := parse(text, format, vars); err != nil {
		return nil, withAdvice(err, text, format)
	}
	return vars.result()
}

// withAdvice returns the error to report for text that format has refused with err. It may add to err's fix.
func withAdvice(err *SyntaxError, text string, format Format) *SyntaxError {
	if err.Err != nil || format == Value {
		return err
	}
	// In an encrypted file, any other advice would only help the user to read ciphertext as values.
	if at := strings.Index(text, sopsPrefix); at >= 0 {
		return refuse(text, at, causeSops, fixSops)
	}
	// Other formats are worth trying only if the text may be lines of NAME=value.
	looksLikeJSON := format == JSON && err.Cause != causeNotJSON
	if format != Properties && !looksLikeJSON {
		advise(err, text, format)
	}
	return err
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

// Options say how to read a file. The zero value reads the whole file as [Auto].
type Options struct {
	Format Format
	// Select is a JSON Pointer (RFC 6901) to the object, or array of items, to read. If it finds
	// nothing or null, the error is [ErrNotFound].
	Select string
	// Nested says how to treat a JSON value that is an object or an array.
	Nested Nested
	// Decode is the encoding of each value.
	Decode Decoding
	// Name is the name of the one variable of the format [Value].
	Name string

	// Keys, unless nil, are the only names to return, and they need not pass [CheckName]. In JSON and
	// in a directory, the other entries may hold anything. A key whose JSON value is null counts as absent.
	Keys []string
	// OtherKey and DeeperKey, unless nil, help a caller to explain why one of Keys is absent.
	//
	// OtherKey is called with each name in the file that is not in Keys, perhaps more than once. It is
	// not called for a line such as `abc=`, because that line may be a base64 token.
	//
	// DeeperKey is called with each of Keys that appears as a name inside a skipped JSON member.
	OtherKey, DeeperKey func(name string)
	// AnyName turns off [CheckName], for a caller that renames the variables and checks the new names.
	// A format's own grammar for names still applies.
	AnyName bool
	// Lookup gives [Compose] the value of a name that no earlier line defines. It is called only when
	// the value is needed, and at most once for each name. If it fails, parsing ends with an error
	// that wraps Lookup's error.
	Lookup func(name string) (value string, found bool, err error)
	// MaxVars, unless 0, ends parsing with [ErrTooLarge] at the first variable over that number.
	// The same limit applies to the other names that a parser has to remember:
	//
	//   - in Compose, the names that are not in Keys;
	//   - in Shell, the read-only names;
	//   - in JSON, the names of the nulls, objects and arrays that do not become variables.
	MaxVars int
}

// Nested is a way to treat an object or an array where a value should be. With every setting
// except NestedRefuse, a null sets no variable.
type Nested string

// The values of [Options.Nested].
const (
	NestedRefuse Nested = "refuse" // the default
	NestedJSON   Nested = "json"   // the value is its JSON as written, without whitespace
	NestedSkip   Nested = "skip"   // it sets no variable
	// NestedFlatten makes a variable of each value inside. Its name is the path to it, joined with
	// "__", with the items of an array numbered from 0.
	NestedFlatten Nested = "flatten"
)

// A Decoding names an encoding from which each value is decoded.
type Decoding string

// Base64 is padded base64 in either alphabet of RFC 4648. It may contain line breaks.
const Base64 Decoding = "base64"

// Validate reports options that are unknown, or that do not go together.
func (o Options) Validate() error {
	if o.Format != "" {
		if err := checkFormat(o.Format); err != nil {
			return err
		}
	}
	switch {
	case !o.Nested.isKnown():
		return fmt.Errorf("unknown nested %.32q; choose from %s, %s, %s, %s", o.Nested, NestedRefuse, NestedJSON, NestedSkip, NestedFlatten)
	case o.Decode != "" && o.Decode != Base64:
		return fmt.Errorf("unknown decode %.32q; the only one is %s", o.Decode, Base64)
	case o.needsJSON() && !o.isAuto() && o.Format != JSON:
		return errors.New("select and nested are for JSON; leave them out, or set format: json")
	}
	return checkPointer(o.Select)
}

func (n Nested) isKnown() bool {
	switch n {
	case "", NestedRefuse, NestedJSON, NestedSkip, NestedFlatten:
		return true
	}
	return false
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
	index map[string]int // each name's position in vars; if Keys is set, it has exactly those names
}

const (
	// notYetSeen is the entry in collector.index for a key that the file has not defined so far.
	notYetSeen = -1
	// maxExpected limits the capacity that is allocated in advance, since a long file may repeat one name.
	maxExpected = 1 << 14
)

func newCollector(o Options) *collector {
	c := &collector{Options: o, index: make(map[string]int, len(o.Keys))}
	for _, key := range o.Keys {
		c.index[key] = notYetSeen
	}
	return c
}

// expect allocates room for about n variables. Call it before the first variable is added.
func (c *collector) expect(n int) {
	if c.Keys == nil {
		n = min(n, maxExpected)
		c.vars = make([]Var, 0, n)
		c.index = make(map[string]int, n)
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

// add keeps v if it is wanted. It replaces an earlier variable of the same name. The values of every format
// arrive here without their quotes and escapes, so this is where failure marks are refused (see findMark).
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
