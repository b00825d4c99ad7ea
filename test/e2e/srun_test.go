//go:build e2e

package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("srun's placement and limits:", func() {
	for _, m := range everyMPI {
		It("ranks in any order, and several programs, form one world of "+m.name, func(ctx context.Context) {
			Expect(submit(ctx, batchBody(m, "Slurm")+`
				  srun -m cyclic mpicheck | world cyclic
				  srun -m plane=2 mpicheck | world plane
				  srun -m arbitrary -w worker-1,worker-0,worker-0,worker-1 mpicheck | world arbitrary
				  srun -n2 -w worker-1 mpicheck : -n1 env mpicheck | world parts
				  srun -n1 mpicheck : -n1 mpicheck : -n1 mpicheck | world shared
				  printf '0 mpicheck\n* env A=%%t mpicheck\n' >/tmp/roles
				  srun --multi-prog /tmp/roles | world roles
				  srun -n2 --task-prolog=true --bcast=/tmp/copy mpicheck | world copied`).output(ctx)).To(haveLines(
				"cyclic 0 1 0 1 0 = 15", "plane 0 0 1 1 0 = 15", "arbitrary 1 0 0 1 = 10", "parts 1 1 0 = 6", "shared 0 1 0 = 6",
				"roles 0 0 0 1 1 = 15", "copied 0 1 = 3"))
		})
	}

	It("a step ends at its own time limit, and the script goes on", func(ctx context.Context) {
		Expect(submit(ctx, batchBody(openMPI4, "Slurm")+`
				  srun --time=0:10 sleep 600; echo "code $? after $((SECONDS / 60)) minute"`).output(ctx)).To(haveLines("code 143 after 1 minute"))
	})
})
