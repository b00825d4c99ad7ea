package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"sync"

	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/outfile"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
	"mpigpu.dev/mpigpu/internal/agent/workspace"
	"mpigpu.dev/mpigpu/internal/contract"
)

// maxRemarks bounds what the launcher says about files.
const maxRemarks = 100

// files are the launcher's part in the job's workspace and output files.
type files struct {
	// claim is nil unless the workspace is copied.
	claim  *workspace.Claim
	output outfile.Files

	mu sync.Mutex
	// remarks go into the output file at the end, and omitted counts those that did not fit.
	remarks []string
	omitted int
}

func (f *files) open(dir contract.Dir, plan contract.Plan) *contract.Report {
	if !plan.Exports() {
		return nil
	}
	folder := dir.Beside(contract.WorkspaceInLauncher)
	var err error
	if f.claim, err = workspace.OpenClaim(folder, outfile.InClaim(plan)); err != nil {
		return &contract.Report{Outcome: contract.NoWorkspace, Detail: "the workspace cannot be read: " + err.Error()}
	}
	if err := f.output.OpenInClaim(plan, folder); err != nil {
		return &contract.Report{Outcome: contract.NoOutput, Detail: err.Error()}
	}
	return nil
}

// remark says something about files, once.
func (f *files) remark(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case slices.Contains(f.remarks, text):
	case len(f.remarks) < maxRemarks:
		f.remarks = append(f.remarks, text)
	default:
		f.omitted++
	}
}

// admit gives a worker its files, if it has a copy of the workspace, and attaches it.
func (l *launcher) admit(ctx context.Context, link *link) {
	var err error
	if l.plan.Exports() {
		_, err = ssh.Call(ctx, link.client, control.FillCommand, func(worker ssh.Peer) error { return l.files.claim.Send(worker.Out, l.files.remark) })
	}
	link.attach()
	// A worker that stops reading knows better why.
	if err != nil && !errors.Is(err, ssh.ErrCut) && !errors.Is(err, io.EOF) {
		link.attached.problem = &contract.Report{Outcome: contract.NoWorkspace, Detail: "the workspace could not be copied: " + err.Error()}
	}
}

// needsWorkers reports whether the launcher has business with workers after their release.
func (l *launcher) needsWorkers() bool {
	return l.plan.Exports() || l.plan.StagesOut() || outfile.OnWorker(l.plan)
}

// sign ends the output files with the launcher's remarks and, unless a script just chose its exit
// code, with why the attempt failed. Trouble with the files goes into the report.
func (l *launcher) sign(report *contract.Report) {
	l.files.mu.Lock()
	lines := slices.Clone(l.files.remarks)
	if l.files.omitted > 0 {
		lines = append(lines, fmt.Sprintf("%d more remarks about files are left out", l.files.omitted))
	}
	l.files.mu.Unlock()
	for _, line := range lines {
		log.Print(line)
	}
	plain := l.plan.IsScript() && report.Outcome == contract.Exited && report.Symptom == "" && report.Unsaved == nil
	if report.ExitCode() != 0 && !plain {
		lines = append(lines, report.String())
	}

	var trouble string
	if err := l.files.output.Finish(lines); err != nil {
		trouble = err.Error()
	}
	if i := slices.IndexFunc(l.links, func(link *link) bool { return link.worker == 0 }); i >= 0 && outfile.OnWorker(l.plan) {
		if problem := l.links[i].ask(control.Sign, control.Request{Lines: lines}).problem; problem != nil && problem.Outcome == contract.NoOutput {
			trouble = problem.Detail
		}
	}
	if trouble != "" && report.Unsaved == nil {
		report.Unsaved = &contract.Unsaved{Detail: trouble}
	}
}
