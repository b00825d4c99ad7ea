// Package limitrange changes the resources of our own containers so that a namespace's LimitRanges
// admit their pod. It is pure.
package limitrange

import (
	"cmp"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// rules are what all LimitRanges together say of one resource. Amounts are thousandths of a CPU, or
// whole units of anything else.
type rules struct {
	container, pod bounds
	// defaults are what a container gets that gives no amounts.
	defaults amounts
}

// bounds have 0 for what is not bounded.
type bounds struct {
	least, most int64
	// milliRatio is the most that a limit may be, in thousandths of its request.
	milliRatio int64
}

// amounts have 0 for what is not given.
type amounts struct{ request, limit int64 }

func rulesOf(ranges []corev1.LimitRange) map[corev1.ResourceName]*rules {
	all := map[corev1.ResourceName]*rules{}
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer && item.Type != corev1.LimitTypePod {
				continue
			}
			for _, list := range []corev1.ResourceList{item.Min, item.Max, item.MaxLimitRequestRatio, item.Default, item.DefaultRequest} {
				for name := range list {
					all[name] = cmp.Or(all[name], &rules{})
					all[name].add(item, name)
				}
			}
		}
	}
	return all
}

func (r *rules) add(item corev1.LimitRangeItem, name corev1.ResourceName) {
	b, ratio := &r.container, item.MaxLimitRequestRatio[name]
	if item.Type == corev1.LimitTypePod {
		b = &r.pod
	}
	*b = bounds{max(b.least, amountOf(item.Min, name)), lower(b.most, amountOf(item.Max, name)), lower(b.milliRatio, ratio.MilliValue())}
	r.defaults = amounts{cmp.Or(r.defaults.request, amountOf(item.DefaultRequest, name)), cmp.Or(r.defaults.limit, amountOf(item.Default, name))}
}

// lower returns the lower of two bounds, of which 0 is none.
func lower(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// leastRequest is the smallest request that may go with a limit.
func (b bounds) leastRequest(limit int64) int64 {
	if b.milliRatio == 0 || limit == 0 {
		return b.least
	}
	request := int64(math.Ceil(float64(limit) * 1000 / float64(b.milliRatio)))
	// The API server compares in floating point, and so can refuse an exact ratio.
	if float64(limit)/float64(request)*1000 > float64(b.milliRatio) {
		request++
	}
	return max(request, b.least)
}

func amountOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func setAmount(list *corev1.ResourceList, name corev1.ResourceName, amount int64) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	if name == corev1.ResourceCPU {
		(*list)[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
	} else {
		(*list)[name] = *resource.NewQuantity(amount, resource.BinarySI)
	}
}

// isDevice reports whether a resource is one such as GPUs or huge pages, which a container has only if it asks.
func isDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}
