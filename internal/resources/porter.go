package resources

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/plan"
)

// RolePorter is a porter's v1alpha1.LabelRole, and the name of its container.
const RolePorter = "porter"

const (
	// porterMemory holds the lists of some hundred thousand files.
	porterMemory = 256 << 20
	// porterDeadlineSeconds ends a porter that a stalled connection keeps waiting.
	porterDeadlineSeconds = 12 * 60 * 60
)

// Porter returns a pod through which a client reaches the workspace of a job or an array, whose
// tasks have this spec. It has none of the labels by which the manager or a queue would take it up.
func Porter(owner metav1.Object, kind string, spec *v1alpha1.MPIGPUJobSpec, in Inputs) (*corev1.Pod, error) {
	p := plan.For(&v1alpha1.MPIGPUJob{
		ObjectMeta: metav1.ObjectMeta{Name: owner.GetName(), Namespace: owner.GetNamespace(), UID: owner.GetUID(), Labels: owner.GetLabels()},
		Spec:       *spec,
	})
	var models Objects
	if err := models.addPod(launcherPod(p, in), in, plan.Patch{Field: "spec.launcher.pod", Pod: spec.Launcher.Pod}); err != nil {
		return nil, err
	}
	if err := models.addPod(workerPod(p, p.Workers[0], in), in, p.Workers[0].Group.Patches...); err != nil {
		return nil, err
	}
	launcher, worker := &models.Pods[0].Spec, &models.Pods[1].Spec

	pod := &corev1.Pod{ObjectMeta: porterMeta(p, kind), Spec: podSpec(p)}
	pod.Spec.Containers = []corev1.Container{porterContainer(in, &launcher.Containers[0])}
	pod.Spec.TerminationGracePeriodSeconds, pod.Spec.ActiveDeadlineSeconds = new(int64(1)), new(int64(porterDeadlineSeconds))
	// A new volume is made where the porter is, so that must be where the launcher may be.
	pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.Tolerations = launcher.NodeSelector, launcher.Affinity, launcher.Tolerations
	shunQuarantine(&pod.Spec)
	pod.Spec.ImagePullSecrets = launcher.ImagePullSecrets
	if status := plan.WorkspaceStatusOf(owner); status != nil {
		pod.Spec.ImagePullSecrets = WithPullSecrets(pod.Spec.ImagePullSecrets, status.AgentPullSecrets...)
	}
	if p.Workspace.Exported {
		actAs(&pod.Spec, launcher)
	} else {
		actAs(&pod.Spec, worker)
	}
	mountWorkspace(pod, p.Workspace)
	harden(&pod.Spec, in.Restricted)
	return pod, nil
}

func porterMeta(p *plan.Plan, kind string) metav1.ObjectMeta {
	meta := podMeta(p, "", RolePorter)
	meta.GenerateName = fmt.Sprintf("%s-%d-", RolePorter, p.ID())
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: p.Job.Name, UID: p.Job.UID}}
	maps.DeleteFunc(meta.Labels, func(key, _ string) bool { return isOwn(key) && key != v1alpha1.LabelRole })
	return meta
}

func porterContainer(in Inputs, launcher *corev1.Container) corev1.Container {
	// A launcher that was given more memory for its files has shown that they need it.
	memory := max(porterMemory, launcher.Resources.Limits.Memory().Value())
	container := agentContainer(RolePorter, contract.CommandFiles, in.Agent)
	container.Command = append(container.Command, contract.PorterWait)
	container.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: fmt.Sprint(memory / 4 * 3)}}
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI)},
	}
	return container
}

// actAs gives the porter the identity of the pod that mounts the claim for the job.
func actAs(porter, model *corev1.PodSpec) {
	context := cmp.Or(model.SecurityContext, &corev1.PodSecurityContext{})
	if main := model.Containers[0].SecurityContext; main != nil {
		context.RunAsUser = cmp.Or(main.RunAsUser, context.RunAsUser)
		context.RunAsGroup = cmp.Or(main.RunAsGroup, context.RunAsGroup)
		context.RunAsNonRoot = cmp.Or(main.RunAsNonRoot, context.RunAsNonRoot)
	}
	context.Sysctls = nil
	if nonRoot := context.RunAsNonRoot != nil && *context.RunAsNonRoot; context.RunAsUser == nil && !nonRoot {
		// The user is that of the job's image, and only root is sure to read what it wrote.
		context.RunAsUser = new(int64(0))
	}
	if context.RunAsUser != nil && *context.RunAsUser == 0 {
		porter.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"DAC_OVERRIDE"}
	}
	porter.SecurityContext = context
}
