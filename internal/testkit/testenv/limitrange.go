package testenv

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Limit makes a namespace with a LimitRange whose limits are given in YAML. It returns that as the API server has it.
func Limit(t testing.TB, c client.Client, limits string) corev1.LimitRange {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "limited-"}}
	if err := c.Create(t.Context(), namespace); err != nil {
		t.Fatal(err)
	}
	limitRange := corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "limits", Namespace: namespace.Name}}
	if err := yaml.UnmarshalStrict([]byte(limits), &limitRange.Spec.Limits); err != nil {
		t.Fatal(err)
	}
	if err := c.Create(t.Context(), &limitRange); err != nil {
		t.Fatal(err)
	}
	return limitRange
}
