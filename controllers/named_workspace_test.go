package controllers_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// ownedBy matches a claim that these jobs and arrays own, and no others.
func ownedBy(owners ...metav1.Object) OmegaMatcher {
	var references []OmegaMatcher
	for _, owner := range owners {
		references = append(references, HaveField("UID", owner.GetUID()))
	}
	return HaveField("OwnerReferences", ConsistOf(references))
}

// usersClaim makes a claim that no job owns, under the name that the job's workspace would have.
func usersClaim(ctx context.Context, j job) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	claim := j.claim()
	claim.Labels, claim.OwnerReferences = nil, nil
	Expect(admin.Create(ctx, claim)).To(Succeed())
	return claim
}

var _ = Describe("A workspace's name", func() {
	const named = "suspend: true, workspace: {name: data}"

	It("gives one claim to jobs and arrays that come at once, and each owns it", func(ctx context.Context) {
		stopManager()
		namespace := newNamespace(ctx, nil).Name
		a := submitArrayAs(ctx, namespace, "sweep", "indexes: '0'", "workspace: {name: data}")
		owners, jobs := []metav1.Object{a}, []job{}
		for i := range 8 {
			j := submitAs(ctx, namespace, fmt.Sprint("job", i), named)
			owners, jobs = append(owners, j), append(jobs, j)
		}
		startManager()

		for _, j := range append(jobs, a.task(ctx, 0)) {
			Eventually(j.status).WithContext(ctx).Should(HaveField("Workspace", And(Not(BeNil()), HaveField("ClaimName", "workspace-data"))))
		}
		Expect(claimsIn(ctx, namespace)).To(ConsistOf(And(ownedBy(owners...), HaveField("OwnerReferences", HaveEach(HaveField("Controller", BeNil()))))))
	})

	It("keeps the mode of its claim when the settings change", func(ctx context.Context) {
		first := submit(ctx, named)
		first.await(ctx, v1alpha1.ReasonSuspended)
		restartWith(func() { options.Settings.SharedStorageClass = "nfs" })
		Expect(submitAs(ctx, first.Namespace, "later", named).await(ctx, v1alpha1.ReasonSuspended).Workspace.Mode).To(Equal(v1alpha1.WorkspaceExported))
	})

	It("waits for a claim that is being deleted, and then gets a new one", func(ctx context.Context) {
		first := submit(ctx, named)
		first.await(ctx, v1alpha1.ReasonSuspended)
		Expect(admin.Delete(ctx, first.claim())).To(Succeed()) // The API server's own finalizer keeps it.
		later := submitAs(ctx, first.Namespace, "later", named)
		Expect(later.await(ctx, v1alpha1.ReasonWorkspaceUnavailable)).To(And(
			HaveField("Message", ContainSubstring("workspace-data is being deleted")), HaveField("Workspace", BeNil())))

		old := claimsIn(ctx, first.Namespace)[0]
		old.Finalizers = nil
		Expect(admin.Update(ctx, &old)).To(Succeed())
		later.await(ctx, v1alpha1.ReasonSuspended)
		Expect(claimsIn(ctx, first.Namespace)).To(ConsistOf(ownedBy(later)))
	})

	It("never takes a claim that only happens to have the name", func(ctx context.Context) {
		stopManager()
		j := submit(ctx, named)
		claim := usersClaim(ctx, j)
		startManager()
		Expect(j.await(ctx, v1alpha1.ReasonWorkspaceUnavailable)).To(And(
			HaveField("Message", ContainSubstring("did not make")), HaveField("Workspace", BeNil())))
		Expect(claimsIn(ctx, j.Namespace)).To(ConsistOf(HaveField("ResourceVersion", claim.ResourceVersion)))
	})

	DescribeTable("has a later job's larger size", func(ctx context.Context, expands bool, size string, warnings OmegaMatcher) {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{GenerateName: "class-"}, Provisioner: "example.org/disk", AllowVolumeExpansion: &expands}
		Expect(admin.Create(ctx, class)).To(Succeed())
		first := submit(ctx, "suspend: true, workspace: {name: data, size: 2Gi, storageClassName: "+class.Name+"}")
		first.await(ctx, v1alpha1.ReasonSuspended)
		claim := claimsIn(ctx, first.Namespace)[0]
		claim.Status.Phase = corev1.ClaimBound
		Expect(admin.Status().Update(ctx, &claim)).To(Succeed())

		Expect(submitAs(ctx, first.Namespace, "larger", "suspend: true, workspace: {name: data, size: 3Gi}").await(ctx, v1alpha1.ReasonSuspended).Warnings).To(warnings)
		Expect(submitAs(ctx, first.Namespace, "smaller", "suspend: true, workspace: {name: data, size: 1Gi}").await(ctx, v1alpha1.ReasonSuspended).Warnings).To(BeEmpty())
		Expect(claimsIn(ctx, first.Namespace)).To(ConsistOf(HaveField("Spec.Resources.Requests", HaveKeyWithValue(corev1.ResourceStorage, resource.MustParse(size)))))
	},
		Entry("where the class can enlarge a volume", true, "3Gi", BeEmpty()),
		Entry("or else a warning", false, "2Gi", ConsistOf(ContainSubstring("stays at 2Gi"))),
	)
})

var _ = Describe("A job that names a claim", func() {
	It("waits for another job's, and then owns and exports it too", func(ctx context.Context) {
		removeNodePlugin(ctx)
		first := submit(ctx, "nodes: 2, workspace: {}")
		second := submitAs(ctx, first.Namespace, "second", "nodes: 2, workspace: {claimName: "+first.claim().Name+"}")
		second.await(ctx, v1alpha1.ReasonObjectNotFound)
		installNodePlugin(ctx)
		Expect(second.await(ctx, v1alpha1.ReasonScheduling).Workspace.Mode).To(Equal(v1alpha1.WorkspaceExported))
		Expect(claimsIn(ctx, first.Namespace)).To(ConsistOf(ownedBy(first, second)))
	})

	It("does not own the user's", func(ctx context.Context) {
		model := submit(ctx, "workspace: {name: mine}, cancel: true")
		claim := usersClaim(ctx, model)
		j := submitAs(ctx, model.Namespace, "job", "workspace: {claimName: "+claim.Name+"}")
		Expect(j.await(ctx, v1alpha1.ReasonScheduling).Workspace.Mode).To(Equal(v1alpha1.WorkspaceShared))
		Expect(claimsIn(ctx, j.Namespace)).To(ConsistOf(HaveField("OwnerReferences", BeEmpty())))
	})
})
