package resources

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/plan"
)

// Claim returns the claim of a job's or an array's own workspace. It outlasts attempts and tasks,
// and goes with its owner.
func Claim(owner metav1.Object, w *plan.Workspace) *corev1.PersistentVolumeClaim {
	kind, ownerLabel := v1alpha1.Kind, v1alpha1.LabelJob
	if _, isArray := owner.(*v1alpha1.MPIGPUJobArray); isArray {
		kind, ownerLabel = v1alpha1.ArrayKind, v1alpha1.LabelArray
	}
	mode := corev1.ReadWriteMany
	if w.Exported {
		mode = corev1.ReadWriteOnce
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:            w.ClaimName,
			Namespace:       owner.GetNamespace(),
			Labels:          map[string]string{ownerLabel: plan.LabelValue(owner.GetName())},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind(kind))},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{mode},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: w.Size}},
		},
	}
	// An empty name would ask for a volume of no class, and not of the default one.
	if w.StorageClassName != "" {
		claim.Spec.StorageClassName = &w.StorageClassName
	}
	return claim
}
