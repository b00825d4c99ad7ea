package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

const (
	// jobNameIndex finds pods by annotation, not by owner, so that it also finds those that
	// were orphaned with our finalizer still on them.
	jobNameIndex  = "jobName"
	nodeNameIndex = "nodeName"
	silenceIndex  = "silent"
)

// narrowCache keeps only our own pods, and of them and of nodes only what the manager reads. If
// namespaces are named, it keeps nothing of any other.
func narrowCache(options *cache.Options, namespaces []string) error {
	ours, err := labels.NewRequirement(v1alpha1.LabelJob, selection.Exists, nil)
	if err != nil {
		return fmt.Errorf("selecting our pods: %w", err)
	}
	options.ByObject = map[client.Object]cache.ByObject{
		&corev1.Pod{}:  {Label: labels.NewSelector().Add(*ours), Transform: trimPod},
		&corev1.Node{}: {Transform: trimNode},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	options.DefaultTransform = cache.TransformStripManagedFields()
	// A stray read must not start a watch of every object of its kind.
	options.ReaderFailOnMissingInformer = true
	return nil
}

func prepareCache(ctx context.Context, c cache.Cache) error {
	_, err := c.GetInformer(ctx, &schedulingv1.PriorityClass{})
	return errors.Join(err,
		indexDependencies(ctx, c),
		c.IndexField(ctx, &v1alpha1.MPIGPUJob{}, openTaskIndex, arrayOfOpenTask),
		c.IndexField(ctx, &corev1.Pod{}, jobNameIndex, func(pod client.Object) []string {
			return []string{pod.GetAnnotations()[v1alpha1.AnnotationJobName]}
		}),
		c.IndexField(ctx, &corev1.Pod{}, nodeNameIndex, func(pod client.Object) []string {
			return []string{pod.(*corev1.Pod).Spec.NodeName}
		}),
		c.IndexField(ctx, &corev1.Node{}, silenceIndex, func(node client.Object) []string {
			return []string{strconv.FormatBool(silent(node))}
		}),
	)
}

// trimPod drops the parts that make most of a pod's size. Cached pods are only ever patched, so the
// API server keeps those.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	spec := &pod.Spec
	pod.ManagedFields, spec.Volumes, spec.Affinity, spec.Tolerations, spec.SecurityContext = nil, nil, nil, nil, nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{
				Name: s.Name, Image: s.Image, ContainerID: s.ContainerID, State: s.State, Ready: s.Ready, Started: s.Started, RestartCount: s.RestartCount,
			}
		}
	}
	return pod, nil
}

// trimNode keeps what the manager reads. The rest, such as a node's list of images, would be
// most of its memory.
func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	var annotations map[string]string
	if reason, found := node.Annotations[v1alpha1.AnnotationQuarantineReason]; found {
		annotations = map[string]string{v1alpha1.AnnotationQuarantineReason: reason}
	}
	info := node.Status.NodeInfo
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: node.Labels, Annotations: annotations},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Allocatable: node.Status.Allocatable,
			Conditions:  slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }),
			NodeInfo:    corev1.NodeSystemInfo{KernelVersion: info.KernelVersion, KubeletVersion: info.KubeletVersion, ContainerRuntimeVersion: info.ContainerRuntimeVersion},
		},
	}, nil
}
