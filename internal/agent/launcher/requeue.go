package launcher

import "mpigpu.dev/mpigpu/internal/contract"

func isRequeue(outcome contract.Outcome) bool {
	return outcome == contract.Requeued || outcome == contract.RequeuedAndHeld
}

// withRequeue lets a call of scontrol requeue decide how the attempt ended, whatever the script exits with
// afterwards, and also if it came at the walltime's SIGTERM. A cancellation or a lost pod still comes first.
func withRequeue(report contract.Report, replies []reply) contract.Report {
	for _, r := range replies {
		if isRequeue(r.Account.Requeue) && (report.Outcome == contract.Exited || report.Outcome == contract.OutOfTime) {
			return contract.Report{Outcome: r.Account.Requeue, LogTail: report.LogTail}
		}
	}
	return report
}
