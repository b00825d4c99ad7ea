package worker

import (
	"strings"
	"testing"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/mpi"
)

func TestScriptInterpreter(t *testing.T) {
	const asSh = "env|BASH_ENV=/d/wrappers/sh.bash|bash|--noprofile"
	for name, tt := range map[string]struct {
		dialect contract.Dialect
		image   fakeImage
		want    string
	}{
		"sh":                {contract.Slurm, fakeImage{script: "#!/usr/bin/sh -ex"}, asSh + "|-ex"},
		"sh through env":    {contract.PBS, fakeImage{script: "#!/bin/env -Ssh -e"}, asSh + "|-e"},
		"no bash":           {contract.Slurm, fakeImage{script: "#!/bin/sh -e", lacks: "/bin/bash"}, "/bin/sh|-e"},
		"an MPIJob":         {contract.MPIJob, fakeImage{script: "#!/bin/sh"}, "/bin/sh"},
		"dash by its name":  {contract.Slurm, fakeImage{script: "#!/bin/dash"}, "/bin/dash"},
		"a sh of their own": {contract.Slurm, fakeImage{script: "#!/opt/bin/sh"}, "/opt/bin/sh"},
		"env alone":         {contract.Slurm, fakeImage{script: "#!/bin/env -S"}, "/bin/env|-S"},
	} {
		job := mpi.Job{Dir: "/d", Plan: contract.Plan{Batch: &contract.Batch{Dialect: tt.dialect}}}
		if got := strings.Join(scriptInterpreter(job, tt.image), "|"); got != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}
