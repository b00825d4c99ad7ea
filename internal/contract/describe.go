package contract

import (
	"fmt"
	"strings"
)

// String puts a report in one line, for the end of the log. The job's status says more.
func (r Report) String() string {
	var line string
	switch r.Outcome {
	case Exited:
		line = r.Exit.String()
		if r.Symptom == Aborted {
			line, r.Detail = fmt.Sprintf("called MPI_Abort with code %d", r.Exit.Code), ""
		}
		if r.Rank == nil {
			line = "the work " + line
		} else {
			line = fmt.Sprintf("rank %d %s", *r.Rank, line)
		}
	case Stopped:
		line = "stopped by the operator"
	case NotStagedIn:
		line = "cannot stage in"
	case OutOfTime:
		line = "the walltime is up"
	case Requeued:
		line = "the job has asked to be requeued"
	case RequeuedAndHeld:
		line = "the job has asked to be requeued and held"
	case Unreachable, Parted:
		line = "cannot reach " + Hostname(*r.Peer)
	case Unfit:
		line = fmt.Sprintf("preflight check %q failed", r.Check)
		if r.Peer != nil {
			line += ": cannot reach " + Hostname(*r.Peer)
		}
	case Interrupted:
		line = "told to terminate"
	case WorkerLost:
		line = "lost"
	case LauncherLost:
		line = "lost the launcher"
	default:
		line = "cannot go on"
	}
	if r.Symptom == OOMKill {
		line += ", out of memory"
	}
	if r.Worker != nil {
		line = Hostname(*r.Worker) + ": " + line
	}
	if r.Detail != "" {
		line += ": " + r.Detail
	}
	if r.Unsaved != nil && r.Outcome == Exited {
		line += "; " + r.Unsaved.String()
	}
	return line
}

// String says in one line what was not saved.
func (u Unsaved) String() string {
	what := "not all files were saved"
	if u.Scratch {
		what = "staging out failed"
	}
	if u.Worker != nil {
		what += " on " + Hostname(*u.Worker)
	}
	return what + ": " + strings.ReplaceAll(u.Detail, "\n", "; ")
}
