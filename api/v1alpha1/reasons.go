package v1alpha1

// Reason is one word for why a job is in its phase. The set is open: be ready for others.
type Reason string

// Why a job's objects have not all been created. The operator keeps trying.
const (
	// ReasonQuotaExceeded means that a ResourceQuota refuses one of them.
	ReasonQuotaExceeded Reason = "QuotaExceeded"
	// ReasonPodSecurityViolation means that the namespace's Pod Security level refuses a pod.
	ReasonPodSecurityViolation Reason = "PodSecurityViolation"
	// ReasonCreateRefused means that the API server refuses one for another cause, as a webhook may.
	ReasonCreateRefused Reason = "CreateRefused"
)

// Why a job's pods do not all have a machine.
const (
	// ReasonAwaitingDependency means that what spec.after lists has not yet reached its outcome.
	ReasonAwaitingDependency Reason = "AwaitingDependency"
	// ReasonQueued means that a queue has not admitted the job yet.
	ReasonQueued Reason = "Queued"
	// ReasonScheduling means that the scheduler has not yet judged every pod.
	ReasonScheduling Reason = "Scheduling"
	// ReasonGPUResourceMissing means that no node offers the job's kind of GPU resource.
	ReasonGPUResourceMissing Reason = "GPUResourceMissing"
	// ReasonNoMatchingNode means that no node has the model, platform, name or labels that the job asks for.
	ReasonNoMatchingNode Reason = "NoMatchingNode"
	// ReasonTooManyGPUsPerNode means that a worker asks for more GPUs than any such node has.
	ReasonTooManyGPUsPerNode Reason = "TooManyGPUsPerNode"
	// ReasonUntoleratedTaint means that nodes which the job needs have a taint that it does not tolerate.
	ReasonUntoleratedTaint Reason = "UntoleratedTaint"
	// ReasonNodesQuarantined means that the job would not fit without nodes that are in quarantine.
	ReasonNodesQuarantined Reason = "NodesQuarantined"
	// ReasonTooFewNodes means that the workers must be on separate machines, and too few would do.
	ReasonTooFewNodes Reason = "TooFewNodes"
	// ReasonTooFewGPUs means that the job would not fit even if all GPUs were free.
	ReasonTooFewGPUs Reason = "TooFewGPUs"
	// ReasonGPUsBusy means that too few GPUs are free now, or that an older job goes first.
	ReasonGPUsBusy Reason = "GPUsBusy"
	// ReasonUnschedulable means that the scheduler finds no machine for a pod, for another cause.
	ReasonUnschedulable Reason = "Unschedulable"
	// ReasonAwaitingFiles means that the files which are being sent to the workspace have not all arrived.
	ReasonAwaitingFiles Reason = "AwaitingFiles"
	// ReasonWorkspaceUnavailable means that the cluster cannot share a workspace, or that its claim has no volume or is on a machine that cannot take the launcher.
	ReasonWorkspaceUnavailable Reason = "WorkspaceUnavailable"
	// ReasonObjectNotFound means that a Secret, ConfigMap, claim or other object that the job names does not exist.
	ReasonObjectNotFound Reason = "ObjectNotFound"
)

// Why a job whose pods have machines has not started. startTimeout ends these waits.
const (
	// ReasonStartingPods means that images are being pulled, containers started or workers reached.
	ReasonStartingPods Reason = "StartingPods"
	// ReasonImagePullFailed means that a node cannot get an image.
	ReasonImagePullFailed Reason = "ImagePullFailed"
	// ReasonContainerBlocked means that a kubelet cannot start a container or mount a volume.
	ReasonContainerBlocked Reason = "ContainerBlocked"
	// ReasonWorkersUnreachable means that all containers run, but cannot all reach each other.
	ReasonWorkersUnreachable Reason = "WorkersUnreachable"
)

// The reasons of a job that goes well, or is between attempts.
const (
	// ReasonStarted means that the command or script is running.
	ReasonStarted Reason = "Started"
	// ReasonCompleted means that the command or script exited with code 0.
	ReasonCompleted Reason = "Completed"
	// ReasonSuspending means that spec.suspend is true, and workers have yet to end.
	ReasonSuspending Reason = "Suspending"
	// ReasonSuspended means that spec.suspend is true, and the job holds nothing.
	ReasonSuspended Reason = "Suspended"
	// ReasonGathering means that the last attempt has failed, and the job ends once its ranks have stopped and their files are saved.
	ReasonGathering Reason = "Gathering"
	// ReasonCancelling means that spec.cancel is true, and the job ends once its workers' files are saved.
	ReasonCancelling Reason = "Cancelling"
	// ReasonRestarting means that an attempt is over, and the next will follow.
	ReasonRestarting Reason = "Restarting"
	// ReasonRequeued means that the job has called scontrol requeue, and a new attempt will follow.
	ReasonRequeued Reason = "Requeued"
	// ReasonNodeUnreachable means that all of the attempt's pods are on machines that do not
	// answer, where it may still be running.
	ReasonNodeUnreachable Reason = "NodeUnreachable"
)

// Why a job failed for good. No retry follows these.
const (
	// ReasonCancelled means that spec.cancel was set.
	ReasonCancelled Reason = "Cancelled"
	// ReasonWalltimeExceeded means that the work ran for its whole walltime.
	ReasonWalltimeExceeded Reason = "WalltimeExceeded"
	// ReasonRequeueRefused means that the job has called scontrol requeue too often, or has called scontrol requeuehold.
	ReasonRequeueRefused Reason = "RequeueRefused"
	// ReasonInvalidSpec means that no valid pod can be made from the job, as with a bad pod patch.
	ReasonInvalidSpec Reason = "InvalidSpec"
	// ReasonQueueUnavailable means that the job needs a queueing system which the cluster lacks.
	ReasonQueueUnavailable Reason = "QueueUnavailable"
	// ReasonDependencyFailed means that what spec.after asks for can no longer happen.
	ReasonDependencyFailed Reason = "DependencyFailed"
	// ReasonDependencyCycle means that the job waits for itself, by way of others or not.
	ReasonDependencyCycle Reason = "DependencyCycle"
	// ReasonTasksFailed means that all tasks of an array have ended, and not all succeeded.
	ReasonTasksFailed Reason = "TasksFailed"
	// ReasonWorkspaceFailed means that the workspace could not be mounted or synced, or was lost, or that an output file could not be written.
	ReasonWorkspaceFailed Reason = "WorkspaceFailed"
	// ReasonStageInFailed means that scratch.stageIn could not be copied.
	ReasonStageInFailed Reason = "StageInFailed"
	// ReasonStageOutFailed means that scratch.stageOut could not be copied. The message says where the data is.
	ReasonStageOutFailed Reason = "StageOutFailed"
	// ReasonProgramNotFound means that the image lacks the program, the script's interpreter or /bin/sh.
	ReasonProgramNotFound Reason = "ProgramNotFound"
	// ReasonMPINotFound means that a command of several ranks has no supported MPI in its image.
	ReasonMPINotFound Reason = "MPINotFound"
	// ReasonMPIAmbiguous means that the image has several MPIs, and nothing shows which the program uses.
	ReasonMPIAmbiguous Reason = "MPIAmbiguous"
	// ReasonInterfaceNotFound means that a worker lacks network.interface, or an address that its MPI can use.
	ReasonInterfaceNotFound Reason = "InterfaceNotFound"
	// ReasonPreflightFailed means that a check of the preflight found the image or the spec at fault.
	ReasonPreflightFailed Reason = "PreflightFailed"
	// ReasonRanksMisplaced means that mpiexec did not start every rank on the worker that it was meant for.
	ReasonRanksMisplaced Reason = "RanksMisplaced"
)

// Failures of the job's own. A retry spends retries.onFailure.
const (
	// ReasonStartTimeout means that the start made no progress for startTimeout.
	ReasonStartTimeout Reason = "StartTimeout"
	// ReasonSetupFailed means that sourcing setup failed on a worker.
	ReasonSetupFailed Reason = "SetupFailed"
	// ReasonContainerFailed means that an init container or the agent failed.
	ReasonContainerFailed Reason = "ContainerFailed"
	// ReasonRankFailed means that a rank exited with an error.
	ReasonRankFailed Reason = "RankFailed"
	// ReasonRankKilled means that a signal killed a rank.
	ReasonRankKilled Reason = "RankKilled"
	// ReasonMPIAborted means that a rank called MPI_Abort.
	ReasonMPIAborted Reason = "MPIAborted"
	// ReasonMPIFailed means that mpiexec failed and no single rank is known to be the cause.
	ReasonMPIFailed Reason = "MPIFailed"
	// ReasonScriptFailed means that the script exited with an error.
	ReasonScriptFailed Reason = "ScriptFailed"
	// ReasonOutOfMemory means that the kernel killed a process for using too much host memory.
	ReasonOutOfMemory Reason = "OutOfMemory"
	// ReasonOutOfGPUMemory means that the work failed after CUDA said that it was out of memory.
	ReasonOutOfGPUMemory Reason = "OutOfGPUMemory"
	// ReasonDriverTooOld means that it failed after CUDA said that the driver is too old for it.
	ReasonDriverTooOld Reason = "DriverTooOld"
	// ReasonWrongArchitecture means that the image or the program is built for another processor or GPU.
	ReasonWrongArchitecture Reason = "WrongArchitecture"
)

// Disruptions. A retry spends retries.onDisruption.
const (
	// ReasonWorkerEvicted means that a worker was evicted, as by a drain or its kubelet.
	ReasonWorkerEvicted Reason = "WorkerEvicted"
	// ReasonWorkerPreempted means that the scheduler or the queue took a worker away for more urgent work.
	ReasonWorkerPreempted Reason = "WorkerPreempted"
	// ReasonWorkerDeleted means that a worker's pod was deleted.
	ReasonWorkerDeleted Reason = "WorkerDeleted"
	// ReasonWorkerRejected means that a kubelet refused a worker that was scheduled to it.
	ReasonWorkerRejected Reason = "WorkerRejected"
	// ReasonWorkerLost means that a worker's agent ended or was killed, and nothing shows why.
	ReasonWorkerLost Reason = "WorkerLost"
	// ReasonNodeLost means that a worker's machine went down or was cut off.
	ReasonNodeLost Reason = "NodeLost"
	// ReasonLauncherLost means that any of these happened to the launcher.
	ReasonLauncherLost Reason = "LauncherLost"
	// ReasonNodeUnfit means that a check of the preflight found a node, or the link between two, at fault.
	ReasonNodeUnfit Reason = "NodeUnfit"
)
