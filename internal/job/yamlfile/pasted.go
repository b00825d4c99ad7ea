package yamlfile

import (
	"regexp"
	"strings"

	"mpigpu.dev/mpigpu/internal/shared/note"
)

// oddSpace matches what web pages and word processors put for a space, or hide between letters. YAML
// takes each for a letter, so a file with them can be valid and mean something else.
const oddSpace = `[\x{A0}\x{AD}\x{1680}\x{2000}-\x{200F}\x{202A}-\x{202F}\x{205F}\x{2060}\x{3000}\x{FEFF}]`

var (
	anyOddSpace = regexp.MustCompile(oddSpace)
	// oddSpaceInLine matches one in a line's indentation, or after its first key.
	oddSpaceInLine = regexp.MustCompile(`(?m)^[ -]*([\w./"-]+: *)?` + oddSpace)
	// oddSpaceInValue matches a value without quotes that has swallowed one. Those between words are the user's text.
	oddSpaceInValue = regexp.MustCompile(`^(-|[\w./-]+:)?` + oddSpace + `|` + oddSpace + `$`)

	fence = regexp.MustCompile("^[ \t]*(```|~~~)[`~]*[^`]*$")
	// firstKey matches a line with which a file of ours, and no sentence, starts, or one that opens a block of text.
	firstKey = regexp.MustCompile(`^\s*(\{|[a-z]\w*:(\s|$)|["']?\w+["']?:\s+[|>])`)
)

func oddSpaceError(line int, text string) error {
	return note.Errorf(line, "has a no-break space or an invisible character (%U), which pasting often brings and YAML does not take for a space; "+
		"replace each with a plain space, or put a text that needs one in quotes", []rune(anyOddSpace.FindString(text))[0])
}

// withoutFences returns the code of a text that was copied with its Markdown fences. All lines keep
// their numbers. A fence inside a value, which is indented and comes after a key, stays.
func withoutFences(text string) string {
	lines := strings.Split(text, "\n")
	for first, line := range lines {
		if fence.MatchString(line) {
			return strings.Join(keepFenced(lines, first), "\n")
		}
		if firstKey.MatchString(line) {
			break
		}
	}
	// The copy may have begun below the opening fence.
	if body, last, found := cutLastLine(text); found && fence.MatchString(last) && !strings.ContainsAny(last[:1], " \t") {
		return body
	}
	return text
}

// keepFenced empties the lines outside the fences, and makes a document of each fenced block.
func keepFenced(lines []string, first int) []string {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	inside := false
	for i, line := range lines {
		switch isFence := fence.MatchString(line) && indent(line) <= indent(lines[first]); {
		case isFence && i != first:
			lines[i], inside = "---", !inside
		case isFence:
			inside = true
		case !inside:
			lines[i] = ""
		}
	}
	lines[first] = ""
	return lines
}

func cutLastLine(text string) (before, last string, found bool) {
	text = strings.TrimRight(text, " \t\r\n")
	at := strings.LastIndexByte(text, '\n')
	return text[:at+1], text[at+1:], at >= 0
}
