package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

const barredPause = 10 * time.Second

// barredNamespaces are those of the settings in which the manager has no rights, as after one was
// deleted. Its cache would wait for them, and serve none of the others meanwhile.
type barredNamespaces struct {
	live  client.Reader
	names []string
}

// sortNamespaces splits the namespaces into those that can be watched and those that cannot.
func sortNamespaces(ctx context.Context, live client.Reader, namespaces []string) (open []string, barred barredNamespaces, err error) {
	barred.live = live
	for _, name := range namespaces {
		switch err := barred.try(ctx, name); {
		case apierrors.IsForbidden(err):
			ctrl.LoggerFrom(ctx).Error(err, "Cannot watch a namespace. Give the manager its role there, or take it off the setting namespaces", "namespace", name)
			barred.names = append(barred.names, name)
		case err != nil:
			return nil, barred, fmt.Errorf("listing the jobs of namespace %s: %w", name, err)
		default:
			open = append(open, name)
		}
	}
	if len(namespaces) > 0 && len(open) == 0 {
		return nil, barred, errors.New("the manager has its role in none of the namespaces that its settings list")
	}
	return open, barred, nil
}

func (b barredNamespaces) try(ctx context.Context, namespace string) error {
	return b.live.List(ctx, &v1alpha1.MPIGPUJobList{}, client.InNamespace(namespace), client.Limit(1))
}

// Start stops the manager once one of them is open, since a cache cannot take on a namespace. The
// kubelet starts it again, and running jobs do not notice.
func (b barredNamespaces) Start(ctx context.Context) error {
	opened := -1
	if len(b.names) > 0 {
		_ = wait.PollUntilContextCancel(ctx, barredPause, false, func(ctx context.Context) (bool, error) { // It fails only if the manager stops.
			opened = slices.IndexFunc(b.names, func(name string) bool { return b.try(ctx, name) == nil })
			return opened >= 0, nil
		})
	}
	if opened < 0 {
		return nil
	}
	return fmt.Errorf("it must start again to watch namespace %s, where it now has its role", b.names[opened])
}

// NeedLeaderElection is false, since those that stand by have caches too.
func (barredNamespaces) NeedLeaderElection() bool { return false }
