package slurmsyntax

import (
	"regexp"
	"strconv"
	"strings"
)

// loneType is a type that no number follows. Only a letter tells it from a number, as a type may be all digits in gpu:3090:2.
var loneType = regexp.MustCompile(`^[0-9_.]*[A-Za-z][-+\w.]*$`)

// SplitResource splits an item of --gres or --tres-per-task, such as gres/gpu:a100=2. The name is in lower case, and the
// amount has the form of --gpus, [type:]number. That number is 1 if the item has none, and is for the caller to check.
func SplitResource(item string) (name, amount string) {
	name, amount, detailed := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(item, "gres:"), "=", ":"), ":")
	switch {
	case !detailed:
		amount = "1"
	case loneType.MatchString(amount):
		amount += ":1"
	}
	return strings.TrimPrefix(strings.ToLower(name), "gres/"), amount
}

// TaskResources is the value of SLURM_TRES_PER_TASK for --cpus-per-task and --gpus-per-task. Either may be zero or empty.
func TaskResources(cpus int64, gpus string) string {
	var items []string
	if cpus > 0 {
		items = append(items, "cpu="+strconv.FormatInt(cpus, 10))
	}
	for amount := range strings.FieldsFuncSeq(gpus, func(r rune) bool { return r == ',' }) {
		if kind, number, typed := strings.Cut(amount, ":"); typed {
			items = append(items, "gres/gpu:"+kind+"="+number)
		} else {
			items = append(items, "gres/gpu="+amount)
		}
	}
	return strings.Join(items, ",")
}
