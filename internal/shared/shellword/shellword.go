// Package shellword writes arguments so that a POSIX shell reads them back unchanged.
package shellword

import "strings"

// Join returns the words as one command, each in single quotes.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
