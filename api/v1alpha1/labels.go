package v1alpha1

// The labels of a job's pods. Its other objects carry the first three.
const (
	// LabelJob holds the job's name, shortened if it is longer than a label may be.
	LabelJob = "mpigpu.dev/job"
	// LabelJobUID holds the job's UID, which tells apart two jobs that had the same name.
	LabelJobUID = "mpigpu.dev/job-uid"
	// LabelAttempt holds the number of the attempt.
	LabelAttempt = "mpigpu.dev/attempt"
	// LabelGroup holds the name of a worker's group, if it has one.
	LabelGroup = "mpigpu.dev/group"
	// LabelRole holds RoleLauncher or RoleWorker.
	LabelRole = "mpigpu.dev/role"
)

// The values of LabelRole. They are also the names of the pods' main containers.
const (
	RoleLauncher = "launcher"
	RoleWorker   = "worker"
)

// AnnotationJobName holds the job's whole name on each of its pods.
const AnnotationJobName = "mpigpu.dev/job-name"

// FinalizerOutcome keeps the launcher pod until the job's status has its outcome.
const FinalizerOutcome = "mpigpu.dev/outcome"

// AnnotationTerms holds the queue and the priority class that a launcher was created under.
const AnnotationTerms = "mpigpu.dev/terms"

// AnnotationAgentImage holds the image of the operator that created a launcher.
const AnnotationAgentImage = "mpigpu.dev/agent-image"

// LabelUser holds the name of whoever submitted a job or an array. Nothing checks it.
const LabelUser = "mpigpu.dev/user"

// LabelWorkspace holds the name of the claim, shortened if it must be, on each pod that mounts a
// workspace which may be bound to one machine. Such pods keep together.
const LabelWorkspace = "mpigpu.dev/workspace"

// LabelWorkspaceName holds workspace.name on the claim that was made for that name.
const LabelWorkspaceName = "mpigpu.dev/workspace-name"

// The annotations with which the plugin tells the operator about the files of a job or an array.
const (
	// AnnotationSending is there until all input has arrived. Nothing starts while it is.
	AnnotationSending = "mpigpu.dev/sending"
	// AnnotationFolder identifies the local folder that the workspace was filled from.
	AnnotationFolder = "mpigpu.dev/folder"
	// AnnotationFetched is set once the final results have been fetched. Until then,
	// ttlSecondsAfterFinished does not delete what has AnnotationFolder.
	AnnotationFetched = "mpigpu.dev/fetched"
)

// The labels of an array's tasks.
const (
	// LabelArray holds the array's name, shortened if it is longer than a label may be.
	LabelArray = "mpigpu.dev/array"
	// LabelArrayIndex holds the task's index.
	LabelArrayIndex = "mpigpu.dev/array-index"
)

// AnnotationCPUs has the number of CPUs that a script is told each worker has, for each group, joined
// by commas. The plugin sets it where the workers request fewer than a scheduler would allocate.
const AnnotationCPUs = "mpigpu.dev/cpus"

// AnnotationTask describes a task's place in its array, as JSON.
const AnnotationTask = "mpigpu.dev/task"

// AnnotationHealthyWhen names the phase from which a job or an array is Ready, and so healthy to
// GitOps tools: Running, or Succeeded, which is the default.
const AnnotationHealthyWhen = "mpigpu.dev/healthy-when"
