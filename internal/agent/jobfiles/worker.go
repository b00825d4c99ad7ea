package jobfiles

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// Worker describes a worker to the agents that run below it. Variables would not do, since MPI
// may bring those from another worker.
type Worker struct {
	Index int
	// MPI names the family that the work uses, if that is known.
	MPI string
	// Env has a digest of each entry of the sessions' environment, whose values may be secrets, by name.
	Env map[string]string
	// StartTime is when the job's work started, by the launcher's clock.
	StartTime time.Time
}

// NewWorker describes a worker. family may be nil.
func NewWorker(index int, family mpi.Family, env []string) Worker {
	w := Worker{Index: index, Env: map[string]string{}}
	if family != nil {
		w.MPI = family.Name()
	}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		w.Env[name] = digest(entry)
	}
	return w
}

// Changed names the variables of env that a session has set itself.
func (w Worker) Changed(env []string) []string {
	var names []string
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); w.Env[name] != digest(entry) {
			names = append(names, name)
		}
	}
	return names
}

// WriteWorker saves the worker's description.
func WriteWorker(dir contract.Dir, worker Worker) error { return writeJSON(dir.Worker(), worker) }

// ReadWorker reads what WriteWorker wrote.
func ReadWorker(dir contract.Dir) (Worker, error) { return readJSON[Worker](dir.Worker()) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
