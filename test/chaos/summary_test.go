package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Summary describes a run in a few tables.
func Summary(r Record) string {
	endings, failures := map[string]int{}, map[string]int{}
	for _, h := range r.Jobs {
		endings[fmt.Sprintf("%s: %s (%s)", h.Fate, h.Last().Phase, h.Last().Reason)]++
		for _, failure := range h.failures() {
			failures[string(failure.Reason)]++
		}
	}
	var text strings.Builder
	table := func(title string, counts map[string]int) {
		fmt.Fprintln(&text, title)
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&text, "%5d  %s\n", counts[key], key)
		}
	}
	table(fmt.Sprintf("%d jobs", len(r.Jobs)), endings)
	table("Failed attempts", failures)

	fmt.Fprintln(&text, "Faults that hit, of those injected")
	for _, kind := range slices.Concat(PodFaults, NodeFaults, ProcessFaults) {
		var injected, hit int
		for _, f := range r.Faults {
			if f.Kind == kind {
				injected++
				if f.Hit(r.Jobs) {
					hit++
				}
			}
		}
		fmt.Fprintf(&text, "%5d of %-3d %s\n", hit, injected, kind)
	}
	return text.String()
}
