package resources_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/resources"
	"mpigpu.dev/mpigpu/internal/testkit/fixture"
)

func porterOf(t *testing.T, job *v1alpha1.MPIGPUJob, restricted bool) *corev1.Pod {
	t.Helper()
	pod, err := resources.Porter(job, v1alpha1.Kind, &job.Spec, resources.Inputs{Restricted: restricted})
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestPorterGoesWhereTheLauncherMay(t *testing.T) {
	job := fixture.Job(`workspace: {}, queue: q, imagePullSecrets: [{name: s}], placement: {excludeHosts: [a], tolerations: [{key: k}]},
		launcher: {pod: {spec: {nodeSelector: {disk: fast}}}}`)
	job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "q", "team": "a"}
	porter, launcher := porterOf(t, job, false), buildJob(t, job, false).Pods[0]

	wantYAML(t, porter.Spec.NodeSelector, "{disk: fast}")
	wantYAML(t, porter.Spec.ImagePullSecrets, "[{name: s}]")
	wantYAML(t, porter.Spec.Tolerations[0], "{key: k}")
	wantYAML(t, porter.Spec.AutomountServiceAccountToken, "false")
	wantYAML(t, porter.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms,
		"[{matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}]")
	claim := launcher.Labels[v1alpha1.LabelWorkspace]
	wantYAML(t, porter.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector,
		"{matchLabels: {mpigpu.dev/workspace: "+claim+"}}")
	for label, want := range map[string]string{
		v1alpha1.LabelWorkspace: claim, "team": "a", v1alpha1.LabelJob: "", v1alpha1.LabelJobUID: "", "kueue.x-k8s.io/queue-name": "",
	} {
		if got := porter.Labels[label]; got != want {
			t.Errorf("the label %s is %q, want %q", label, got, want)
		}
	}
	if owner := porter.OwnerReferences[0]; owner.UID != job.UID || owner.Controller != nil {
		t.Errorf("the owner is %+v", owner)
	}
}

func TestPorterCanPullFromAPrivateRegistry(t *testing.T) {
	job := fixture.Job("workspace: {}, imagePullSecrets: [{name: own}]")
	job.Status.Workspace = &v1alpha1.WorkspaceStatus{AgentPullSecrets: []corev1.LocalObjectReference{{Name: "own"}, {Name: "operator"}}}
	wantYAML(t, porterOf(t, job, false).Spec.ImagePullSecrets, "[{name: own}, {name: operator}]")

	array := &v1alpha1.MPIGPUJobArray{ObjectMeta: job.ObjectMeta, Status: v1alpha1.MPIGPUJobArrayStatus{Workspace: job.Status.Workspace}}
	porter, err := resources.Porter(array, v1alpha1.ArrayKind, &job.Spec, resources.Inputs{})
	if err != nil {
		t.Fatal(err)
	}
	wantYAML(t, porter.Spec.ImagePullSecrets, "[{name: own}, {name: operator}]")
}

func TestPorterActsAsWhoeverMountsTheClaim(t *testing.T) {
	const shared, seccomp = "workspace: {claimName: site}, ", "seccompProfile: {type: RuntimeDefault}"
	for name, tt := range map[string]struct {
		spec       string
		restricted bool
		want       string
	}{
		"the launcher": {
			"workspace: {}, securityContext: {runAsUser: 7}", false,
			"{runAsNonRoot: true, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, " + seccomp + "}",
		},
		"a named user":            {shared + "securityContext: {runAsUser: 7, supplementalGroups: [8]}", false, "{runAsUser: 7, runAsNonRoot: true, supplementalGroups: [8], " + seccomp + "}"},
		"root for the image's":    {shared, false, "{runAsUser: 0}"},
		"where root is forbidden": {shared, true, "{runAsUser: 65532, runAsNonRoot: true, " + seccomp + "}"},
		"a patch's user": {
			shared + "worker: {pod: {spec: {containers: [{name: worker, securityContext: {runAsUser: 9}}]}}}", false, "{runAsUser: 9, runAsNonRoot: true, " + seccomp + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := fixture.Job(tt.spec)
			got := porterOf(t, job, tt.restricted).Spec.SecurityContext
			wantYAML(t, got, tt.want)
		})
	}
}
