//go:build e2e

package e2e_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

var _ = Describe("A job's name", func() {
	saying := func(word string) string { return "nodes: 2\ncommand: [sh, -c, 'echo " + word + " $(hostname)']" }

	It("may be any legal one, also in two namespaces at once", core, func(ctx context.Context) {
		here, there := newNamespace(ctx), newNamespace(ctx)
		long := strings.Repeat("a.", 126)
		jobs := map[string]job{
			"dots":   here.submit(ctx, "1.run.v2", saying("dots")),
			"twin":   there.submit(ctx, "1.run.v2", saying("twin")),
			"long":   here.submit(ctx, long+"x", saying("long")),
			"longer": here.submit(ctx, long+"y", saying("longer")),
		}
		for word, j := range jobs {
			Expect(j.output(ctx)).To(haveLines(word+" worker-0", word+" worker-1"))
		}
	})

	It("can be used again right after deletion", func(ctx context.Context) {
		j := submit(ctx, "nodes: 2\ncommand: [sleep, '600']")
		j.await(ctx, v1alpha1.ReasonStarted)
		j.kubectl(ctx, "delete", "mgj", j.name, "--wait=false")
		Expect(j.submit(ctx, j.name, saying("again")).output(ctx)).To(haveLines("again worker-0", "again worker-1"))
	})
})
