package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// The second attempt of a job of two ranks succeeds. The last line is not whole.
const soundLedger = `1.0 1 0 start
1.1 1 1 start
1.5 1 0 beat
3.0 2 0 start
3.1 2 1 start
4.0 2 0 finish
4.1 2 1 finish
4.1 2 1 synced 5a1e checkpoint
4.2 2`

func soundRecord(t *testing.T) Record {
	t.Helper()
	ledger, err := ParseLedger(soundLedger)
	if err != nil {
		t.Fatal(err)
	}
	r := Record{AllGPUs: v1alpha1.PhaseSucceeded, Jobs: []History{{
		Job:    Job{Name: "job", Fate: Succeeds, Nodes: 2, GPUsPerNode: 1, RetriesOnDisruption: 100, Workspace: v1alpha1.WorkspaceExported},
		Files:  map[string]string{"checkpoint": "5a1e"},
		Ledger: ledger,
		Statuses: []Sighting{
			{time.Unix(1, 0), v1alpha1.MPIGPUJobStatus{Phase: v1alpha1.PhaseRunning, Attempt: 1}},
			{time.Unix(5, 0), v1alpha1.MPIGPUJobStatus{
				Phase:        v1alpha1.PhaseSucceeded,
				Attempt:      2,
				RetriesSpent: v1alpha1.RetryCounts{OnDisruption: 1},
				Failures:     []v1alpha1.Failure{{Attempt: 1, Reason: v1alpha1.ReasonNodeLost}},
			}},
		},
	}}}
	for _, kind := range Required {
		r.Faults = append(r.Faults, Fault{Kind: kind, Job: "job", Attempt: 1, Outlasted: true, Replaced: true})
	}
	return r
}

func TestCheck(t *testing.T) {
	type run struct {
		*Record
		job  *History
		last *Sighting
	}
	failAs := func(r run, reason v1alpha1.Reason) {
		r.last.Phase, r.last.Reason = v1alpha1.PhaseFailed, reason
		r.last.Failures = append(r.last.Failures, v1alpha1.Failure{Attempt: 2, Reason: reason, Rank: new(int32(1)), ExitCode: new(int32(failureCode))})
		r.Faults = append(r.Faults, Fault{Kind: DeleteWorker, Job: "job", Attempt: 2})
	}
	tests := map[string]struct {
		change func(run)
		want   []Promise
	}{
		"a sound run":              {func(run) {}, nil},
		"a job hangs":              {func(r run) { r.last.Phase = v1alpha1.PhasePending }, []Promise{Ends}},
		"a rank did not finish":    {func(r run) { r.job.Ledger[6].Event = Beat }, []Promise{TrueSuccess}},
		"a rank finished twice":    {func(r run) { r.job.Ledger[6].Rank = 0 }, []Promise{TrueSuccess}},
		"a doomed job succeeds":    {func(r run) { r.job.Fate = AlwaysFails }, []Promise{TrueSuccess}},
		"disruptions run out":      {func(r run) { failAs(r, v1alpha1.ReasonNodeLost); r.job.RetriesOnDisruption = 1 }, nil},
		"a disruption is final":    {func(r run) { failAs(r, v1alpha1.ReasonNodeLost) }, []Promise{TrueFailure}},
		"a first failure is final": {func(r run) { failAs(r, v1alpha1.ReasonRankFailed); r.job.Ledger[6].Event = Fail }, []Promise{TrueFailure}},
		"a sound rank is blamed":   {func(r run) { failAs(r, v1alpha1.ReasonRankFailed) }, []Promise{TrueFailure, TrueBlame}},
		"the wrong rank is blamed": {
			func(r run) {
				failAs(r, v1alpha1.ReasonRankFailed)
				r.job.Ledger[5].Event, r.job.Ledger[6].Event, r.last.Failures[1].Rank = Fail, Fail, new(int32(0))
			},
			[]Promise{TrueBlame},
		},
		"a disruption comes from nowhere": {
			func(r run) {
				failAs(r, v1alpha1.ReasonNodeLost)
				r.job.RetriesOnDisruption, r.Faults = 1, r.Faults[:len(r.Faults)-1]
			},
			[]Promise{Undisturbed},
		},
		"a success is forgotten":   {func(r run) { r.job.Reported = 1 }, []Promise{NoRerun}},
		"the wrong retry is spent": {func(r run) { r.last.RetriesSpent = v1alpha1.RetryCounts{OnFailure: 1} }, []Promise{TrueBlame}},
		"a rank outlives success":  {func(r run) { r.last.Time = time.Unix(4, 0) }, []Promise{NoRerun}},
		"an attempt follows success": {
			func(r run) { r.job.Ledger = append(r.job.Ledger, Entry{Attempt: 3, Event: Start}) },
			[]Promise{NoRerun, CountedOnce},
		},
		"an old rank lives on": {
			func(r run) { r.job.Ledger = slices.Insert(r.job.Ledger, 4, Entry{Attempt: 1, Event: Beat}) },
			[]Promise{OneAtATime},
		},
		"a rank starts twice":       {func(r run) { r.job.Ledger[2].Event = Start }, []Promise{RunsOnce}},
		"the attempt goes back":     {func(r run) { r.job.Statuses[0].Attempt = 3 }, []Promise{CountedOnce}},
		"a failure is listed twice": {func(r run) { r.last.Failures = slices.Repeat(r.last.Failures, 2) }, []Promise{CountedOnce}},
		"a failure is not listed": {
			func(r run) { r.job.Statuses[0].Failures, r.last.Failures = r.last.Failures, nil },
			[]Promise{CountedOnce},
		},
		"a retry is spent twice": {func(r run) { r.last.RetriesSpent.OnDisruption = 2 }, []Promise{CountedOnce}},
		"a finished job changes": {
			func(r run) { r.job.Statuses = append(r.job.Statuses, *r.last); r.job.Statuses[2].Message = "new" },
			[]Promise{StaysFinished},
		},
		"a checkpoint is gone at the end":   {func(r run) { r.job.Files = nil }, []Promise{NothingLost}},
		"a checkpoint is wrong at the end":  {func(r run) { r.job.Files["checkpoint"] = "0ff" }, []Promise{NothingLost}},
		"a checkpoint was gone for a while": {func(r run) { r.job.Ledger[4].Event = Lost }, []Promise{NothingLost}},
		"no checkpoint is written":          {func(r run) { r.job.Ledger[7].Event = Beat }, []Promise{NothingLost}},
		"a full run risks no checkpoint":    {func(r run) { r.Jobs = slices.Repeat(r.Jobs, FullRun) }, []Promise{FaultsHit}},
		"a full run risks a checkpoint": {
			func(r run) {
				r.job.Ledger[2] = Entry{Attempt: 1, Event: Synced, Sum: "5a1e", File: "checkpoint"}
				r.Jobs = slices.Repeat(r.Jobs, FullRun)
			},
			nil,
		},
		"a pod lives on":           {func(r run) { r.LivePods = []string{"pod"} }, []Promise{NoLeaks}},
		"a GPU is held":            {func(r run) { r.AllGPUs = v1alpha1.PhasePending }, []Promise{NoLeaks}},
		"a finalizer is stuck":     {func(r run) { r.Leftovers = []string{"pod"} }, []Promise{NoLeaks}},
		"a fault is never tried":   {func(r run) { r.Faults = r.Faults[:len(r.Faults)-1] }, []Promise{FaultsHit}},
		"a cut ends too soon":      {func(r run) { r.Faults[0].Outlasted = false }, []Promise{FaultsHit}},
		"a fault comes too late":   {func(r run) { r.Faults[0].Attempt = 2 }, []Promise{FaultsHit}},
		"a killed process is fine": {func(r run) { r.Faults[len(r.Faults)-1].Replaced = false }, []Promise{FaultsHit}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			record := soundRecord(t)
			test.change(run{&record, &record.Jobs[0], &record.Jobs[0].Statuses[1]})
			var got []Promise
			for _, violation := range Check(record) {
				got = append(got, violation.Promise)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("the broken promises (-want +got):\n%s", diff)
			}
		})
	}
}

func TestParseLedgerRefusesJunk(t *testing.T) {
	if ledger, err := ParseLedger("1.0 1  start\n"); err == nil {
		t.Errorf("got %v from a line with no rank", ledger)
	}
}
