package slurm

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"mpigpu.dev/mpigpu/internal/batch/request"
)

// The options of this file are for srun. They are checked here, so that a mistake shows before the job has waited for its nodes.

var (
	gpuBinding = regexp.MustCompile(`(?i)^(verbose,)?(closest|none|(single|per_task):[1-9][0-9]*|` +
		`map(_gpu)?:[0-9]+(\*[0-9]+)?(,[0-9]+(\*[0-9]+)?)*|` +
		`mask(_gpu)?:(0x)?[0-9a-f]+(\*[0-9]+)?(,(0x)?[0-9a-f]+(\*[0-9]+)?)*)$`)
	hints = regexp.MustCompile(`(?i)^((compute_bound|memory_bound|multithread|nomultithread)(,|$))+$`)
	// distributionForm has the methods for nodes, sockets and cores, and then whether to pack nodes.
	distributionForm = regexp.MustCompile(`^(?:(\*|block|cyclic)(?::(\*|block|f?cyclic))?(?::(\*|block|f?cyclic))?)?(?:(?:^|,)(pack|nopack))?$`)
)

const gpuBindings = "none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST"

func gpuBind(r *request.Request, s request.Setting) error {
	if !gpuBinding.MatchString(s.Value) {
		return request.Malformed(s.Value, gpuBindings)
	}
	repeat(r, s, "SLURM_GPU_BIND", s.Value)
	return nil
}

func tresBind(r *request.Request, s request.Setting) error {
	for item := range strings.SplitSeq(s.Value, "+") {
		switch name, binding, _ := strings.Cut(item, ":"); {
		case !strings.HasPrefix(name, "gres/") || name == "gres/gpu" && !gpuBinding.MatchString(binding):
			return request.Malformed(item, "gres/gpu: and then "+gpuBindings)
		case name != "gres/gpu":
			r.Notef(s, notAGPU, name)
		}
	}
	repeat(r, s, "SLURM_TRES_BIND", s.Value)
	return nil
}

func hint(r *request.Request, s request.Setting) error {
	if !hints.MatchString(s.Value) {
		return request.Malformed(s.Value, "compute_bound, memory_bound, multithread or nomultithread")
	}
	repeat(r, s, "SLURM_HINT", s.Value)
	return nil
}

func distribution(r *request.Request, s request.Setting) error {
	text := strings.ToLower(s.Value)
	r.Plane = request.Given[int64]{}
	if size, isPlane := strings.CutPrefix(text, "plane="); isPlane {
		repeat(r, s, "SLURM_DISTRIBUTION", "plane")
		return request.Parse(r, &r.Plane, s, func(string) (int64, error) { return request.Positive(size) })
	}
	match := distributionForm.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, "arbitrary"):
		return errors.New("a header cannot place each task by its host; ask for the nodes here, and give the option to srun")
	case match == nil || text == "":
		return request.Malformed(s.Value, "block, cyclic or plane=N, or a list such as block:cyclic")
	}
	// sbatch writes out what * stands for. That of the cores is the method of the sockets.
	methods := slices.DeleteFunc(slices.Clone(match[1:4]), func(method string) bool { return method == "" })
	for level, method := range methods {
		if method == "*" {
			methods[level] = []string{"block", "cyclic", methods[max(level-1, 0)]}[level]
		}
	}
	repeat(r, s, "SLURM_DISTRIBUTION", strings.Trim(strings.Join(methods, ":")+","+match[4], ","))
	return nil
}

// countForSteps hands on a number that depends on a node's sockets and cores, and so cannot shape the job.
func countForSteps(r *request.Request, s request.Setting, name string) error {
	if _, err := request.Positive(s.Value); err != nil {
		return err
	}
	repeat(r, s, name, s.Value)
	return nil
}
