package yamlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"mpigpu.dev/mpigpu/internal/shared/note"
)

// Reader fills values of the API's types, and remembers the line of each field. A path names a field,
// such as .spec.volumes[0].name. The zero Reader refuses a key that is unknown or repeated.
type Reader struct {
	// AnyCase accepts a field's name in any letter case.
	AnyCase bool
	// MaxItems, if not 0, is the most that a list may have.
	MaxItems int
	// Unknown, if set, is told the path of each unknown field that has a value, which is then left out.
	Unknown func(path string)
	// Repeated, if set, is told of a key that a later one replaces, as it would in kubectl.
	Repeated func(key, later *yaml.Node)
	// Brief, if set, shortens the paths in errors.
	Brief func(path string) string

	lines map[string]int
}

// ReadFile fills *into from the first document of a text. It accepts what Kubernetes' own library does, since
// settings and profiles are stored in clusters: it ignores later documents, and names an odd space only to explain an error.
func (r *Reader) ReadFile(text string, into any) error {
	documents, damage, err := parse(text, 1)
	if err == nil && len(documents) > 0 {
		err = r.Read(documents[0], into)
	}
	if err != nil {
		return cmp.Or(damage, err)
	}
	return nil
}

// Read fills *into from a node that Parse has returned.
func (r *Reader) Read(node *yaml.Node, into any) error {
	r.lines = map[string]int{"": node.Line}
	return r.read(node, reflect.ValueOf(into).Elem(), "")
}

// Line is that of a path, or else of the nearest around it that the file has.
func (r *Reader) Line(path string) int {
	for path != "" && r.lines[path] == 0 {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return r.lines[path]
}

// Errorf makes an error with the line of a path.
func (r *Reader) Errorf(path, format string, args ...any) error {
	return note.Errorf(r.Line(path), format, args...)
}

func (r *Reader) name(path string) string {
	switch {
	case path == "":
		return "the document"
	case r.Brief != nil:
		return r.Brief(path)
	}
	return strings.TrimPrefix(path, ".")
}

func (r *Reader) read(node *yaml.Node, into reflect.Value, path string) error {
	if node = Resolve(node); isNull(node) {
		return nil
	}
	_, readsItself := into.Addr().Interface().(json.Unmarshaler)
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return r.read(node, into.Elem(), path)
	case readsItself:
		return r.readEncoded(node, into, path)
	case kind == reflect.Struct || kind == reflect.Map:
		return r.readMapping(node, into, path)
	case kind == reflect.Slice:
		return r.readList(node, into, path)
	}
	if wanted, ok := readScalar(node, into); !ok {
		return r.Errorf(path, "%s must be %s", r.name(path), wanted)
	}
	return nil
}

func (r *Reader) readList(node *yaml.Node, into reflect.Value, path string) error {
	switch {
	case node.Kind != yaml.SequenceNode:
		return r.Errorf(path, "%s must be a list", r.name(path))
	case r.MaxItems > 0 && len(node.Content) > r.MaxItems:
		return r.Errorf(path, "%s has %d items, and a list may have %d", r.name(path), len(node.Content), r.MaxItems)
	}
	into.SetZero() // A key that differs only in letter case may have filled it.
	for i, item := range node.Content {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		r.lines[itemPath] = item.Line
		into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
		if err := r.read(item, into.Index(i), itemPath); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readMapping(node *yaml.Node, into reflect.Value, path string) error {
	entries, err := r.Entries(node, r.name(path))
	if err != nil {
		return err
	}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for _, e := range entries {
		name, target := e.Key.Value, reflect.Value{}
		if into.Kind() == reflect.Map {
			target = reflect.New(into.Type().Elem()).Elem()
		} else if known, value := Field(into, name); value.IsValid() && (r.AnyCase || known == name) {
			name, target = known, value
		}
		entryPath := path + "." + name
		r.lines[entryPath] = e.Key.Line
		switch {
		case target.IsValid():
			err = r.read(e.Value, target, entryPath)
		case r.Unknown == nil:
			err = r.Errorf(entryPath, "unknown field %q; the fields here are %s", r.name(entryPath), strings.Join(fieldNames(into.Type()), ", "))
		case !isNull(Resolve(e.Value)):
			r.Unknown(entryPath)
		}
		if err != nil {
			return err
		}
		if into.Kind() == reflect.Map {
			into.SetMapIndex(reflect.ValueOf(name).Convert(into.Type().Key()), target)
		}
	}
	return nil
}

// Entry is a key of a mapping, and its value.
type Entry struct{ Key, Value *yaml.Node }

// Entries returns those of a mapping, and after them those that it merges in with <<, each key once.
// name stands for the mapping in an error.
func (r *Reader) Entries(node *yaml.Node, name string) ([]Entry, error) {
	if node = Resolve(node); node.Kind != yaml.MappingNode {
		return nil, note.Errorf(node.Line, "%s must be a mapping of fields to values", name)
	}
	var own, merged []Entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := Resolve(pair[0]), pair[1]
		if key.Tag != "!!merge" {
			own = append(own, Entry{key, value})
			continue
		}
		mappings := []*yaml.Node{value}
		if list := Resolve(value); list.Kind == yaml.SequenceNode {
			mappings = list.Content
		}
		for _, mapping := range mappings {
			more, err := r.Entries(mapping, "what << merges")
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	// As in kubectl, the last of a mapping's own wins, and otherwise the first that is merged.
	winners := map[string]int{}
	for i, e := range own {
		if earlier, repeated := winners[e.Key.Value]; repeated && r.Repeated == nil {
			return nil, note.Errorf(e.Key.Line, "%.63s is already set on line %d; remove one of the two", e.Key.Value, own[earlier].Key.Line)
		} else if repeated {
			r.Repeated(own[earlier].Key, e.Key)
		}
		winners[e.Key.Value] = i
	}
	var entries []Entry
	for i, e := range append(own, merged...) {
		if winner, found := winners[e.Key.Value]; !found || winner == i {
			entries, winners[e.Key.Value] = append(entries, e), i
		}
	}
	return entries, nil
}

// Field finds a struct's field by its name in a file, in any letter case, and returns that name as it should be written.
func Field(of reflect.Value, name string) (string, reflect.Value) {
	for f, value := range of.Fields() {
		if known := FieldName(f); known == "" && f.Anonymous {
			if known, inner := Field(value, name); inner.IsValid() {
				return known, inner
			}
		} else if known != "" && strings.EqualFold(known, name) {
			return known, value
		}
	}
	return "", reflect.Value{}
}

// FieldName is a field's name in a file. It is empty for a struct that is inlined.
func FieldName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return strings.TrimPrefix(name, "-")
}

func fieldNames(of reflect.Type) []string {
	var names []string
	for f := range of.Fields() {
		if name := FieldName(f); name != "" {
			names = append(names, name)
		} else if f.Anonymous {
			names = append(names, fieldNames(f.Type)...)
		}
	}
	return names
}
