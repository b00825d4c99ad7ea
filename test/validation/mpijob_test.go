package validation_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/internal/batch/mpijob"
	"mpigpu.dev/mpigpu/internal/plan"
	"mpigpu.dev/mpigpu/internal/resources"
	"mpigpu.dev/mpigpu/internal/testkit/testenv"
)

var _ = It("accepts converted MPIJobs, and their pods", func(ctx context.Context) {
	files, _ := filepath.Glob(testenv.Path("internal", "batch", "mpijob", "testdata", "*.yaml"))
	Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		job, _, err := mpijob.Convert(string(text))
		Expect(err).NotTo(HaveOccurred())
		// This cluster has no such namespace and classes.
		job.Namespace = "default"
		Expect(admin.Create(ctx, job, client.FieldValidation("Strict"))).To(Succeed(), file)
		job.Spec.PriorityClassName, job.Spec.RuntimeClassName = "", ""

		objects, err := resources.Build(plan.For(job), resources.Inputs{Agent: resources.AgentImage{Name: "agent"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(objects.Warnings).To(BeEmpty(), file)
		for _, pod := range objects.Pods {
			Expect(admin.Create(ctx, pod, client.DryRunAll)).To(Succeed(), file)
		}
	}
})
