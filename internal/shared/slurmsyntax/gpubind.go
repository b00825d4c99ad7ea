package slurmsyntax

import (
	"slices"
	"strconv"
	"strings"
)

// maxCount is more tasks or GPUs than any node has.
const maxCount = 1 << 16

// GPUBindings lists the forms of a GPUBinding, for a message.
const GPUBindings = "none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST"

// GPUBinding says which of a step's GPUs on a node each task sees. Apart from Verbose, at most one field is set.
type GPUBinding struct {
	// Verbose asks to be told what each task gets.
	Verbose bool
	// None shows a task all of them, even if it has its own. Closest shows it those near its CPUs.
	None, Closest bool
	// PerTask gives each task the next so many. TasksPerGPU gives so many tasks the next one.
	PerTask, TasksPerGPU int
	// Masks has a set of GPUs, one bit each, for each task in turn. It starts again after its last.
	Masks []uint64
}

// ParseGPUBinding reads --gpu-bind, or what follows gres/gpu: in --tres-bind.
func ParseGPUBinding(text string) (b GPUBinding, err error) {
	text, b.Verbose = strings.CutPrefix(strings.ToLower(text), "verbose,")
	switch kind, value, _ := strings.Cut(text, ":"); {
	case text == "none":
		b.None = true
	case text == "closest":
		b.Closest = true
	case kind == "single" && count(value) > 0:
		b.TasksPerGPU = count(value)
	case kind == "per_task" && count(value) > 0:
		b.PerTask = count(value)
	case kind == "map_gpu", kind == "map":
		b.Masks, err = parseMasks(value, "a list of GPUs' numbers from 0 to 63", func(item string) (uint64, error) {
			gpu, err := strconv.ParseUint(item, 10, 6)
			return 1 << gpu, err
		})
	case kind == "mask_gpu", kind == "mask":
		b.Masks, err = parseMasks(value, "a list of masks of up to 16 hexadecimal digits", func(item string) (uint64, error) {
			return strconv.ParseUint(strings.TrimPrefix(item, "0x"), 16, 64)
		})
	default:
		err = FormError(GPUBindings)
	}
	return b, err
}

func parseMasks(list string, form FormError, parse func(string) (uint64, error)) (masks []uint64, err error) {
	for item := range strings.SplitSeq(list, ",") {
		value, repeats, repeated := strings.Cut(item, "*")
		if !repeated {
			repeats = "1"
		}
		mask, err := parse(value)
		if err != nil || count(repeats) == 0 {
			return nil, form + ", each with an optional *COUNT"
		}
		masks = append(masks, slices.Repeat([]uint64{mask}, min(count(repeats), maxCount-len(masks)))...)
	}
	return masks, nil
}

// count returns 0 for what is not a whole number. Any number above maxCount means the same as that.
func count(text string) int {
	n, _ := strconv.ParseUint(text, 10, 64) // It returns 0 for bad syntax, and the largest number for one that is too large.
	return int(min(n, maxCount))
}
