package launcher

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/symptom"
	"mpigpu.dev/mpigpu/internal/agent/tail"
	"mpigpu.dev/mpigpu/internal/contract"
)

// killed is the exit code of a process that got SIGKILL.
const killed = 128 + int(syscall.SIGKILL)

// reply is one worker's answer to a request, or its problem with it.
type reply struct {
	control.Answer

	worker  int
	problem *contract.Report
	// skew is how far its clock is ahead of the launcher's, if that matters.
	skew time.Duration
}

// conclude makes the attempt's report from what ended it, what the workers said on release, and
// the end of the work's output.
func conclude(plan contract.Plan, cause contract.Report, replies []reply, output lastWords) contract.Report {
	report := cause
	if cause.Outcome == contract.Exited {
		report = explain(plan, cause, replies, output)
	}
	// A rank of a command has its own, even if that is empty.
	if report.ExitCode() != 0 && (report.Rank == nil || plan.IsScript()) {
		report.LogTail = tail.Lines(symptom.WithoutStack(output.all))
	}
	return report
}

// explain finds what is behind the end of the work.
//
// How the work exited is the weakest evidence. It fails when a worker is taken from under it,
// and it can even exit with 0 then. So a lost worker comes first, then the first rank to fail,
// and a success must be borne out by the ranks.
func explain(plan contract.Plan, cause contract.Report, replies []reply, output lastWords) contract.Report {
	for _, r := range replies {
		if r.problem != nil {
			return *r.problem
		}
		if r.Account.Interrupted {
			return contract.Report{Outcome: contract.Interrupted, Worker: &r.worker}
		}
		if r.Account.Unmounted {
			return contract.Report{Outcome: contract.NoWorkspace, Worker: &r.worker, Detail: "the workspace's mount ended during the work"}
		}
	}
	ended := readOutput(plan, cause, output.all+"\n"+output.stderr)
	report, failed := firstFailure(ended, replies)
	if !failed {
		report = ended
	}
	if report.ExitCode() == 0 {
		return confirm(plan, report, replies)
	}

	starved := slices.DeleteFunc(slices.Clone(replies), func(r reply) bool { return !r.Account.OOMKill })
	if len(starved) == 0 || report.Outcome != contract.Exited {
		return report
	}
	victim, found := firstFailure(ended, starved)
	if !found {
		victim = contract.Report{Outcome: contract.Exited, Worker: &starved[0].worker, Exit: report.Exit}
	}
	if victim.Exit == nil || victim.Exit.Code == 0 {
		return report // Without its symptom, an abort with 0 would read as a success.
	}
	victim.Symptom, victim.Detail = contract.OOMKill, ""
	return victim
}

// firstFailure returns the report of the first rank to fail on these workers.
func firstFailure(work contract.Report, replies []reply) (report contract.Report, failed bool) {
	var failures, suspects []control.Failure
	for _, r := range replies {
		failures, suspects = appendOnTime(failures, r.Account.Failure, r.skew), appendOnTime(suspects, r.Account.Suspect, r.skew)
	}
	if len(failures) == 0 {
		return contract.Report{}, false
	}
	report = control.First(slices.Concat(failures, suspects)).Report
	if report.Outcome == contract.Exited && report.Exit == nil {
		// It was killed on its way out. If that was an abort, mpiexec exits with its code.
		report.Exit = &contract.Exit{Code: work.Exit.Code}
		if report.ExitCode() == 0 {
			report.Exit.Code = 1
		}
	}
	return report, true
}

// appendOnTime adds a worker's failure, if it has one, by the launcher's clock.
func appendOnTime(failures []control.Failure, failure *control.Failure, skew time.Duration) []control.Failure {
	if failure == nil {
		return failures
	}
	onTime := *failure
	onTime.Report.Time = onTime.Report.Time.Add(-skew)
	return append(failures, onTime)
}

// readOutput adds to the work's own end what its output says.
func readOutput(plan contract.Plan, report contract.Report, output string) contract.Report {
	abort, _ := symptom.FindAbort(output)
	if abort.Code != nil && report.Exit.Code == killed && (plan.IsScript() || *abort.Code != 0) {
		report.Exit = &contract.Exit{Code: *abort.Code} // mpirun hung before it could exit with that.
	}
	code := report.Exit.Code
	if code != 0 {
		if report.Symptom, report.Detail = symptom.CUDA(output); report.Symptom != "" {
			return report
		}
	}
	// A script that exits with another code than the abort's has dealt with that.
	passedOn := abort.Code != nil && *abort.Code == code || abort.Code == nil && code != 0
	if plan.IsScript() && abort.Called && passedOn {
		report.Symptom, report.Detail, report.Rank = contract.Aborted, abort.Line, abort.Rank
	}
	return report
}

// confirm checks a success against what the workers saw.
func confirm(plan contract.Plan, success contract.Report, replies []reply) contract.Report {
	if plan.IsScript() {
		success.Alone = !plan.Interactive && len(replies) > 1 && !slices.ContainsFunc(replies, func(r reply) bool { return r.worker > 0 && r.Account.Sessions > 0 })
		return success
	}
	for _, r := range replies {
		switch meant := plan.Ranks[r.worker]; {
		case r.Account.Ranks != meant:
			detail := fmt.Sprintf("%d ranks started instead of %d", r.Account.Ranks, meant)
			return contract.Report{Outcome: contract.Misplaced, Worker: &r.worker, Detail: detail}
		case r.Account.Finished != meant:
			detail := fmt.Sprintf("mpiexec claimed success, but only %d of the %d ranks on %s finished", r.Account.Finished, meant, contract.Hostname(r.worker))
			return contract.Report{Outcome: contract.Exited, Exit: &contract.Exit{Code: 1}, Detail: detail}
		}
	}
	return success
}

// settled reports whether every worker has said that its processes are dead. A closed connection
// shows nothing, as a firewall may have reset only this end.
func settled(replies []reply) bool {
	return !slices.ContainsFunc(replies, func(r reply) bool { return r.Account.Survivors || r.problem != nil })
}

// networkOf gathers what the workers, in order, said on being attached.
func networkOf(workers []reply) control.Network {
	network := control.Network{FirstHostname: workers[0].Hostname}
	for _, w := range workers {
		network.Roster = append(network.Roster, w.Addr)
		if w.Interface != "" && !slices.Contains(network.Interfaces, w.Interface) {
			network.Interfaces = append(network.Interfaces, w.Interface)
		}
	}
	return network
}
