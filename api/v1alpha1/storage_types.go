package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// WorkspaceMode is how workers get at a workspace's files.
//
// +kubebuilder:validation:Enum=Shared;Exported;Copied
type WorkspaceMode string

// The values of WorkspaceMode.
const (
	WorkspaceShared   WorkspaceMode = "Shared"
	WorkspaceExported WorkspaceMode = "Exported"
	// WorkspaceCopied is the name that stored jobs may have for WorkspaceExported.
	WorkspaceCopied WorkspaceMode = "Copied"
)

// Workspace is one working directory that every worker sees.
//
// +kubebuilder:validation:XValidation:rule="!has(self.claimName) || !has(self.size) && !has(self.storageClassName)",fieldPath=".claimName",reason=FieldValueForbidden,message="names a claim that exists, and size and storageClassName describe a new one; remove one or the other"
// +kubebuilder:validation:XValidation:rule="!has(self.name) || !has(self.claimName)",fieldPath=".name",reason=FieldValueForbidden,message="asks the operator for a claim, and claimName names one that exists; remove one or the other"
type Workspace struct {
	// name lets jobs see each other's files. The jobs and arrays of a namespace that give
	// the same name have one claim, which is made for the first and deleted with the last.
	// By default the job has a claim of its own.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`

	// size is that of a claim which the job gets for itself, and which is deleted with
	// it. The default is 10Gi.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`

	// storageClassName is the class of that claim. Any will do. The default is the
	// operator's setting sharedStorageClass, or else the cluster's default class.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// claimName names a claim that exists, to be used instead.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ClaimName string `json:"claimName,omitempty"`

	// subPath is the folder of the claim that is the workspace. The default is all of it.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.matches('^/|(^|/)[.][.](/|$)')",message="must be a relative path without .."
	// +optional
	SubPath string `json:"subPath,omitempty"`

	// mode is Shared if every worker mounts the claim, which its storage must allow. It is
	// Exported if the launcher mounts the claim and serves it to the workers. Either way all
	// workers see one folder. The default is Shared with a claimName, or if the job's claim is
	// of the operator's sharedStorageClass, and otherwise Exported. Copied means Exported.
	// +optional
	Mode WorkspaceMode `json:"mode,omitempty"`

	// mountPath is where workers have the workspace. It is their working directory, unless
	// workingDir is set. The default is /workspace.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^/+[^/]')",message="must be an absolute path below /, such as /workspace"
	// +optional
	MountPath string `json:"mountPath,omitempty"`
}

// WorkspaceStatus tells clients how to reach a workspace's files.
type WorkspaceStatus struct {
	// claimName is the claim that holds them.
	// +required
	ClaimName string `json:"claimName"`

	// mode is how the workers get at the claim: Shared or Exported.
	// +optional
	Mode WorkspaceMode `json:"mode,omitempty"`

	// singleNode says that the mode is Shared although only one node at a time may be able to
	// mount the claim. A job of one worker gets that where the node plugin is not installed.
	// +optional
	SingleNode bool `json:"singleNode,omitempty"`

	// submitDirInImage is set once a worker has found that its image has files at
	// batch.submitDir. The workspace is then not mounted there.
	// +optional
	SubmitDirInImage bool `json:"submitDirInImage,omitempty"`

	// agentImage is the operator's image, whose agent can send and receive them.
	// +optional
	AgentImage string `json:"agentImage,omitempty"`

	// agentPullSecrets are the Secrets with which to pull that image, if the operator's
	// settings name any.
	// +listType=atomic
	// +optional
	AgentPullSecrets []corev1.LocalObjectReference `json:"agentPullSecrets,omitempty"`
}

// Scratch is a folder on each worker's own disk.
type Scratch struct {
	// mountPath is where workers have it. The default is /scratch.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^/+[^/]')",message="must be an absolute path below /, such as /scratch"
	// +optional
	MountPath string `json:"mountPath,omitempty"`

	// size is how much of its machine's disk each worker asks for, and may fill. By
	// default it asks for none and has no limit.
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`

	// stageIn lists files and folders, relative to the working directory, that are copied
	// to the same place under every worker's scratch before the work starts.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.all(p, !p.matches('^/|(^|/)[.][.](/|$)'))",message="must be relative paths without .."
	// +listType=atomic
	// +optional
	StageIn []string `json:"stageIn,omitempty"`

	// stageOut lists those, relative to scratch, that are copied back when the work has
	// ended, also by a failure or its walltime. If that fails, so does the job, and its
	// message says where the data is.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.all(p, !p.matches('^/|(^|/)[.][.](/|$)'))",message="must be relative paths without .."
	// +listType=atomic
	// +optional
	StageOut []string `json:"stageOut,omitempty"`
}
