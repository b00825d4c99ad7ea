package diagnose_test

import (
	"testing"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/testkit/fixture"
)

func TestTroubleWithFiles(t *testing.T) {
	unsaved := func(code int, u contract.Unsaved) states {
		u.Detail = "disk full"
		return states{reported(contract.Report{Outcome: contract.Exited, Exit: &contract.Exit{Code: code}, Unsaved: &u}), released, released}
	}
	turnedDown := func(words string) states { return states{fixture.Unschedulable(words), running, running} }
	for name, tt := range map[string]struct {
		pods states
		want string
	}{
		"no storage class":    {turnedDown("pod has unbound immediate PersistentVolumeClaims"), "Pending/WorkspaceUnavailable: no default storage class"},
		"the claim's machine": {turnedDown("3 node(s) didn't match PersistentVolume's node affinity"), "Pending/WorkspaceUnavailable: that one is down"},
		"a worker's trouble":  {states{running, running, fixture.Unschedulable("volume node affinity conflict")}, "Pending/Unschedulable: worker-1"},
		"no output file":      {states{reported(contract.Report{Outcome: contract.NoOutput, Detail: "no"})}, "Failed/WorkspaceFailed: On the launcher (node n1"},
		"no input":            {states{reported(contract.Report{Outcome: contract.NotStagedIn, Worker: new(1)})}, "Failed/StageInFailed: On worker-1"},
		"lost results":        {unsaved(0, contract.Unsaved{Worker: new(1)}), "Failed/WorkspaceFailed: JOB-worker-1): disk full."},
		"a failure stays":     {unsaved(3, contract.Unsaved{}), "Failed/MPIFailed: \nNot all files were saved: disk full."},
		"rescued":             {unsaved(3, contract.Unsaved{Scratch: true, Rescued: true}), "Failed/StageOutFailed: kubectl mpigpu fetch -n lab solve\nmpiexec exited with code 3"},
		"a full claim":        {unsaved(3, contract.Unsaved{Rescued: true}), "Failed/WorkspaceFailed: kubectl mpigpu fetch -n lab solve\nmpiexec exited with code 3"},
		"kept":                {unsaved(0, contract.Unsaved{Scratch: true, Kept: new(1)}), "Failed/StageOutFailed: kubectl cp -n lab -c worker JOB-worker-1:/scratch worker-1"},
	} {
		t.Run(name, func(t *testing.T) {
			got := find("workspace: {}, scratch: {stageOut: [r]}", tt.pods)
			want(t, got, tt.want)
			if got.Exit != nil && got.Exit.Code == 0 {
				t.Error("a failure has the exit code 0")
			}
		})
	}
}
