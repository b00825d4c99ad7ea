package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Dialect is the system that a script was written for.
//
// +kubebuilder:validation:Enum=Slurm;PBS;MPIJob
type Dialect string

// The values of Dialect.
const (
	DialectSlurm  Dialect = "Slurm"
	DialectPBS    Dialect = "PBS"
	DialectMPIJob Dialect = "MPIJob"
)

// OpenMode is what becomes of an output file that exists when a job starts.
//
// +kubebuilder:validation:Enum=Truncate;Append
type OpenMode string

// The values of OpenMode.
const (
	OpenTruncate OpenMode = "Truncate"
	OpenAppend   OpenMode = "Append"
)

// Batch gives a job the surroundings of the system that it was written for.
type Batch struct {
	// dialect is Slurm for the SLURM_ variables, PBS for the PBS_ ones, or MPIJob for
	// Kubeflow's /etc/mpi/hostfile. Each has srun, ibrun, pbsdsh, scontrol and module.
	// +required
	Dialect Dialect `json:"dialect"`

	// jobName is what the script is told its name is. It is free text. The default is
	// the job's own name.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	JobName string `json:"jobName,omitempty"`

	// stdout is a file that gets the job's output, besides the launcher's log. A relative
	// path starts in the working directory. In any dialect %j is the job's ID, %x its
	// jobName, %A its array's ID, %a its index, %u its user, %N worker-0, and %% a percent
	// sign; %3a pads with zeros. By default no file is written.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Stdout string `json:"stdout,omitempty"`

	// stderr is a file for the job's errors, written like stdout. By default they go
	// to stdout's file.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Stderr string `json:"stderr,omitempty"`

	// openMode is Append to keep what the files stdout and stderr already hold. By default,
	// or with Truncate, the job's first run empties them. Later runs always append.
	// +optional
	OpenMode OpenMode `json:"openMode,omitempty"`

	// submitDir is the absolute path of the folder that the job was submitted from. Workers
	// have the workspace there too, unless their image has files there or a volume is
	// mounted there. It has no effect without a workspace.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^/`
	// +optional
	SubmitDir string `json:"submitDir,omitempty"`
}

// Interactive has no fields yet.
type Interactive struct{}

// WarningTarget is who gets a walltime warning.
//
// +kubebuilder:validation:Enum=Script;Ranks
type WarningTarget string

// The values of WarningTarget.
const (
	WarnScript WarningTarget = "Script"
	WarnRanks  WarningTarget = "Ranks"
)

// WalltimeWarning is a signal that tells the work that its walltime is nearly over.
type WalltimeWarning struct {
	// signal is its name, without SIG. The default is USR1.
	// +kubebuilder:validation:Enum=USR1;USR2;HUP;INT;QUIT;TERM;ALRM;XCPU;CONT;URG
	// +optional
	Signal string `json:"signal,omitempty"`

	// before is how long before the limit it is sent, as in 90s or 5m. The default is 1m.
	// If that is the whole walltime or more, it is sent halfway.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="size(self) <= 32 && self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be a duration from 1s to 8760h in the units h, m, s or ms, such as 90s, 10m or 1h30m; write two days as 48h"
	// +optional
	Before *metav1.Duration `json:"before,omitempty"`

	// target is Script, for the script's shell alone, or Ranks, for what it has started
	// through mpirun, srun and their like. The default is Script. A command has only ranks.
	// +optional
	Target WarningTarget `json:"target,omitempty"`
}
