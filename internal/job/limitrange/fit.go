package limitrange

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Own reports whether a resource of a container is ours to choose.
type Own func(container string, resource corev1.ResourceName) bool

// unboundedStorage is the limit of a container that needs none, where only a ratio demands one.
const unboundedStorage = 1 << 30

// Fit changes the amounts of a pod's own containers as little as the ranges allow. It leaves init
// containers to FitInit. Where no amounts would do, the API server's refusal says why.
func Fit(pod *corev1.PodSpec, ranges []corev1.LimitRange, isOwn Own) {
	for name, r := range rulesOf(ranges) {
		var (
			containers []*corev1.Container
			own        []amounts
			others     amounts
		)
		for _, c := range running(pod) {
			given := r.amountsOf(c, name)
			switch {
			case !isOwn(c.Name, name):
				others = amounts{others.request + given.request, others.limit + given.limit}
			case isDevice(name):
				r.declineDevice(c, name)
			default:
				containers, own = append(containers, c), append(own, given)
			}
		}
		r.fit(own, others)
		for i, c := range containers {
			setAmount(&c.Resources.Requests, name, own[i].request)
			if own[i].limit > 0 {
				setAmount(&c.Resources.Limits, name, own[i].limit)
			}
		}
	}
}

// FitInit completes an init container that has the CPU and memory of its pod's main container. With
// that container's amounts it is admitted wherever that is, and adds nothing to the pod's.
func FitInit(init *corev1.Container, main corev1.Container, ranges []corev1.LimitRange) {
	for name, r := range rulesOf(ranges) {
		if isDevice(name) {
			r.declineDevice(init, name)
			continue
		}
		if _, given := main.Resources.Requests[name]; given {
			setAmount(&init.Resources.Requests, name, amountOf(main.Resources.Requests, name))
		}
		if _, given := main.Resources.Limits[name]; given {
			setAmount(&init.Resources.Limits, name, amountOf(main.Resources.Limits, name))
		}
	}
}

// running returns the containers that run side by side, and whose amounts therefore add up.
func running(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for i := range pod.Containers {
		all = append(all, &pod.Containers[i])
	}
	for i, c := range pod.InitContainers {
		if c.RestartPolicy != nil {
			all = append(all, &pod.InitContainers[i])
		}
	}
	return all
}

// amountsOf returns what a container will have once the API server has filled in the defaults.
func (r *rules) amountsOf(c *corev1.Container, name corev1.ResourceName) amounts {
	request, limit := amountOf(c.Resources.Requests, name), amountOf(c.Resources.Limits, name)
	return amounts{cmp.Or(request, limit, r.defaults.request), cmp.Or(limit, r.defaults.limit)}
}

// declineDevice asks for as few as it may. A range's maximum is also its default, so a container
// that said nothing of GPUs would be given the most.
func (r *rules) declineDevice(c *corev1.Container, name corev1.ResourceName) {
	if _, asks := c.Resources.Limits[name]; !asks {
		setAmount(&c.Resources.Limits, name, r.container.least)
	}
}

// fit first brings the limits within the bounds, and then raises the requests as far as those demand.
func (r *rules) fit(own []amounts, others amounts) {
	for i := range own {
		a := &own[i]
		if a.limit = cmp.Or(a.limit, r.container.most, r.pod.most); a.limit == 0 && cmp.Or(r.container.milliRatio, r.pod.milliRatio) > 0 {
			a.limit = unboundedStorage
		}
		if a.limit > 0 {
			a.limit = max(lower(a.limit, r.container.most), r.container.least)
		}
	}
	if r.pod.most > 0 {
		shareLimit(own, r.pod.most-others.limit)
	}
	total := func() amounts {
		sum := others
		for _, a := range own {
			sum = amounts{sum.request + a.request, sum.limit + a.limit}
		}
		return sum
	}
	for i := range own {
		if a, lacking := &own[i], r.pod.least-total().limit; a.limit > 0 && lacking > 0 {
			a.limit = lower(a.limit+lacking, r.container.most)
		}
	}

	raise := func(a *amounts, request int64) { a.request = min(max(a.request, request), cmp.Or(a.limit, request)) }
	for i := range own {
		raise(&own[i], r.container.leastRequest(own[i].limit))
	}
	for i := range own {
		sum := total()
		raise(&own[i], own[i].request+max(r.pod.leastRequest(sum.limit)-sum.request, 0))
	}
}

// shareLimit lowers the largest limits until all together are within room.
func shareLimit(own []amounts, room int64) {
	order := make([]*amounts, len(own))
	for i := range own {
		order[i] = &own[i]
	}
	slices.SortStableFunc(order, func(a, b *amounts) int { return cmp.Compare(a.limit, b.limit) })
	for i, a := range order {
		a.limit = lower(a.limit, max(room/int64(len(order)-i), 0))
		room -= a.limit
	}
}
