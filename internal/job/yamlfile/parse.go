// Package yamlfile reads the YAML that people write for the plugin and the manager into Go values.
// Its errors have a line and speak of YAML alone, and its limits hold before anything is expanded.
//
// The usual way, through JSON, would forget the lines, stop at a number that lacks its quotes,
// and let aliases of a long text fill the memory.
package yamlfile

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"mpigpu.dev/mpigpu/internal/shared/note"
)

// The limits of a file. Its size, values and depth are counted with its aliases written out.
const (
	maxSize    = 1 << 20
	maxValues  = 100_000
	maxAliases = 10_000
	maxDepth   = 100
	maxKey     = 1024
)

// Parse returns the documents of a text that are not empty. It refuses a value that has swallowed an odd space.
func Parse(text string) ([]*yaml.Node, error) {
	roots, damage, err := parse(text, math.MaxInt)
	return roots, cmp.Or(damage, err)
}

// parse reads no further than the first so many documents. damage describes the first value that has swallowed an odd space.
func parse(text string, documents int) (roots []*yaml.Node, damage, err error) {
	if len(text) > maxSize {
		return nil, nil, note.Errorf(0, "the file is too large: it has more than 1 MiB")
	}
	text = withoutFences(strings.TrimPrefix(text, "\uFEFF"))
	decoder, count := yaml.NewDecoder(strings.NewReader(text)), counter{bytes: len(text)}
	for range documents {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, count.damage, syntaxError(text, err)
		}
		root := document.Content[0]
		if err := count.add(root, nil, 0); err != nil {
			return nil, count.damage, err
		}
		if !isNull(root) {
			roots = append(roots, root)
		}
	}
	return roots, count.damage, nil
}

// counter measures a file. It stops at the first limit, so its own work is bounded too.
type counter struct {
	bytes, values, aliases int
	damage                 error
}

// add counts a node and all below it. alias is the one in the file through which the node is reached, if any.
func (c *counter) add(node, alias *yaml.Node, depth int) error {
	line := cmp.Or(alias, node).Line
	if c.values++; alias != nil {
		c.bytes += len(node.Value)
	} else if node.Alias != nil {
		c.aliases++
	}
	switch {
	case c.aliases > maxAliases:
		return note.Errorf(line, "the file is too large: it may have %d aliases, such as *%.63s; write the values out, or share larger parts", maxAliases, node.Value)
	case c.bytes > maxSize || c.values > maxValues:
		return note.Errorf(line, "the file is too large: with its aliases written out, it may have 1 MiB and %d keys and values", maxValues)
	case depth > maxDepth:
		return note.Errorf(line, "the values are nested more than %d deep, or an alias stands for a value that contains it", maxDepth)
	case node.Alias != nil:
		return c.add(node.Alias, cmp.Or(alias, node), depth)
	case c.damage == nil && node.Kind == yaml.ScalarNode && node.Style == 0 && oddSpaceInValue.MatchString(node.Value):
		c.damage = oddSpaceError(line, node.Value)
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && len(Resolve(child).Value) > maxKey {
			return note.Errorf(child.Line, "a key may have at most %d bytes", maxKey)
		}
		if err := c.add(child, alias, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	tabIndent = regexp.MustCompile(`(?m)^ *\t`)
	// unknownAlias matches an error to which the library gives no line.
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

func syntaxError(text string, err error) error {
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	if at := oddSpaceInLine.FindStringIndex(text); at != nil {
		return oddSpaceError(lineAt(at[0]), text[at[0]:at[1]])
	}
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	if name := unknownAlias.FindStringSubmatch(problem); name != nil {
		line, problem = lineAt(strings.Index(text, "*"+name[1])), "there is no &"+name[1]+" before the alias *"+name[1]+"; put a text that starts with * in quotes"
	} else if line == 0 { // The library gives none for the first line, nor for a character that it cannot read.
		line = lineAt(strings.IndexFunc(text, isUnreadable))
	}
	if tab := tabIndent.FindStringIndex(text); tab != nil {
		problem += "; line " + strconv.Itoa(lineAt(tab[0])) + " is indented with a tab, and YAML takes only spaces"
	}
	if strings.Contains(text, "{{") {
		problem += "; if it is a template, fill it in first, as with helm template"
	}
	return note.Errorf(line, "this is not valid YAML: %s", problem)
}

func isUnreadable(r rune) bool {
	return r < ' ' && !strings.ContainsRune("\t\r\n", r) || r >= 0x7f && r < 0xa0 || r == utf8.RuneError
}

// Resolve returns the node that an alias stands for, and any other as it is.
func Resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
