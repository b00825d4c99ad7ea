// Package slurmsyntax reads the values that both sbatch and srun take. As a script's header and its steps are read by
// the same code, a value that submit has accepted cannot fail a step after the job has waited for its nodes.
//
// Its errors go on from the name of an option, as in "--time must be ...".
package slurmsyntax

import (
	"slices"
	"strings"
)

// FormError says what a value must be.
type FormError string

func (e FormError) Error() string { return "must be " + string(e) }

// Misspelling returns the first of the known options from which an unknown name differs by one slip, if there is one.
// Any other unknown option may be that of a site's plugin, but to ignore a misspelt one would run something else than was meant.
func Misspelling(name string, known []string) string {
	const shortest, longest = 4, 40
	if len(name) < shortest || len(name) > longest {
		return ""
	}
	// Two words that are one slip apart become equal when each loses at most one letter.
	shortened := func(word string) []string {
		forms := []string{word}
		for i := range len(word) {
			forms = append(forms, word[:i]+word[i+1:])
		}
		return forms
	}
	forms := shortened(strings.ReplaceAll(name, "_", "-"))
	for _, meant := range known {
		if slices.ContainsFunc(shortened(meant), func(form string) bool { return slices.Contains(forms, form) }) {
			return meant
		}
	}
	return ""
}
