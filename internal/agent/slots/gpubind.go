package slots

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// GPUBinding says which of a step's GPUs on a worker each task sees. At most one field is set.
type GPUBinding struct {
	// All shows a task all of them, even if it has its own.
	All bool
	// PerTask gives each task the next so many. TasksPerGPU gives so many tasks the next one.
	PerTask, TasksPerGPU int
	// Masks has a set of GPUs, one bit each, for each task in turn. It starts again after its last.
	Masks []uint64
}

// ParseGPUBinding reads the type of --gpu-bind, in the words of srun(1).
func ParseGPUBinding(text string) (b GPUBinding, err error) {
	kind, value, _ := strings.Cut(strings.ToLower(text), ":")
	count, _ := strconv.Atoi(value) // What is no number is refused below.
	switch {
	case kind == "none", kind == "closest":
		b.All = true
	case kind == "single" && count > 0:
		b.TasksPerGPU = count
	case kind == "per_task" && count > 0 && count <= MaxTasks:
		b.PerTask = count
	case kind == "map_gpu", kind == "map":
		b.Masks, err = parseMasks(value, "a GPU's number from 0 to 63", func(item string) (uint64, error) {
			gpu, err := strconv.ParseUint(item, 10, 6)
			return 1 << gpu, err
		})
	case kind == "mask_gpu", kind == "mask":
		b.Masks, err = parseMasks(value, "a hexadecimal mask", func(item string) (uint64, error) {
			return strconv.ParseUint(strings.TrimPrefix(item, "0x"), 16, 64)
		})
	default:
		err = fmt.Errorf("%.50q is none of closest, none, single:COUNT, per_task:COUNT, map_gpu:LIST and mask_gpu:LIST", text)
	}
	return b, err
}

func parseMasks(list, expected string, parse func(string) (uint64, error)) (masks []uint64, err error) {
	for item := range strings.SplitSeq(list, ",") {
		value, repeats, repeated := strings.Cut(item, "*")
		count := 1
		if repeated {
			count, _ = strconv.Atoi(repeats) // What is no number is refused below.
		}
		mask, err := parse(value)
		if err != nil || count < 1 {
			return nil, fmt.Errorf("%.50q is not %s, with an optional *COUNT", item, expected)
		}
		masks = append(masks, slices.Repeat([]uint64{mask}, min(count, 1<<16-len(masks)))...) // No worker has more tasks.
	}
	return masks, nil
}

// of returns the GPUs of one task, which may be none. gpus are the step's, with the least used first.
func (b GPUBinding) of(local int, gpus []int) []int {
	switch {
	case b.PerTask > 0:
		return gpus[min(local*b.PerTask, len(gpus)):min((local+1)*b.PerTask, len(gpus))]
	case b.TasksPerGPU > 0:
		return []int{gpus[local/b.TasksPerGPU%len(gpus)]}
	case b.Masks != nil:
		// The bits count the step's GPUs, as they do where Slurm confines a step to its devices.
		var own []int
		for mask := b.Masks[local%len(b.Masks)]; mask != 0; mask &= mask - 1 {
			if i := bits.TrailingZeros64(mask); i < len(gpus) {
				own = append(own, sorted(gpus)[i])
			}
		}
		return own
	default:
		return gpus
	}
}
