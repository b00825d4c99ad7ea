package batchenv

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// WriteMPIJobFiles writes what Kubeflow's operator would mount in folder, if the job is an MPIJob. family
// is nil if the image has none.
func WriteMPIJobFiles(folder string, plan contract.Plan, family mpi.Family) error {
	if dialect(plan) != contract.MPIJob {
		return nil
	}
	syntax := contract.FileHostfile
	if family != nil {
		syntax = family.Hostfile()
	}
	discover := "#!/bin/sh\necho " + strings.Join(Hosts(plan), "\necho ") + "\n"
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "hostfile"), []byte(mpi.JobHostfiles(plan)[syntax]), 0o644),
		os.WriteFile(filepath.Join(folder, "discover_hosts.sh"), []byte(discover), 0o755),
	)
}
