package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/batch/request"
	"mpigpu.dev/mpigpu/internal/batch/source"
)

const (
	apiVersion = "config.mpigpu.dev/v1alpha1"
	kind       = "SiteProfile"
)

// Read reads a profile. It refuses fields that it does not know, and values that no job could use.
func Read(file io.Reader) (Profile, error) {
	text, _, err := source.Read(file)
	if err != nil {
		return Profile{}, err
	}
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return Profile{}, err
	}
	var p Profile
	unknown, err := json.UnmarshalStrict(data, &p)
	switch {
	case err != nil:
		return Profile{}, err
	case cmp.Or(p.APIVersion, apiVersion) != apiVersion || cmp.Or(p.Kind, kind) != kind:
		return Profile{}, fmt.Errorf("must have apiVersion: %s and kind: %s", apiVersion, kind)
	}
	if err := errors.Join(append(unknown, p.validate())...); err != nil {
		return Profile{}, err
	}
	return p, nil
}

func (p Profile) validate() error {
	if _, found := Find(p.Partitions, p.DefaultPartition); !found && p.DefaultPartition != "" {
		return fmt.Errorf("defaultPartition: %q is not among the partitions", p.DefaultPartition)
	}
	// A job's mounts may be of the volumes that every job has.
	traits := func(t Traits) error { return t.validate(p.Volumes) }
	return errors.Join(
		traits(p.Traits),
		validateEach("partitions", p.Partitions, func(partition Partition) error { return cmp.Or(partition.validate(), traits(partition.Traits)) }),
		validateEach("gpuTypes", p.GPUTypes, traits),
		validateEach("constraints", p.Constraints, traits),
		validateEach("modules", p.Modules, traits),
		p.validateStorage(),
	)
}

func validateEach[T any](field string, entries map[string]T, validate func(T) error) error {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		err := validate(entries[name])
		if name == "" || seen[strings.ToLower(name)] {
			err = errors.New("needs a name of its own; letter case does not count")
		}
		if err != nil {
			return fmt.Errorf("%s[%q]: %w", field, name, err)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

func (p Partition) validate() error {
	switch {
	case p.GPUsPerNode != nil && (*p.GPUsPerNode < 0 || *p.GPUsPerNode > request.MaxPerNode):
		return fmt.Errorf("gpusPerNode must be from 0 to %d", request.MaxPerNode)
	case p.CoresPerNode < 0:
		return errors.New("coresPerNode cannot be negative")
	case p.Walltime != nil:
		if err := request.CheckWalltime(p.Walltime.Duration); err != nil {
			return fmt.Errorf("walltime %w", err)
		}
	}
	return nil
}

func (t Traits) validate(common []corev1.Volume) error {
	for _, mount := range t.VolumeMounts {
		if !slices.ContainsFunc(slices.Concat(t.Volumes, common), func(v corev1.Volume) bool { return v.Name == mount.Name }) {
			return fmt.Errorf("volumeMounts: there is no volume %q, here or at the top", mount.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.NodeSelector)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(t.NodeSelector[key])...); len(faults) > 0 {
			return fmt.Errorf("nodeSelector[%q]: %s", key, faults[0])
		}
	}
	if faults := validation.IsDNS1123Subdomain(t.Queue); t.Queue != "" && len(faults) > 0 {
		return fmt.Errorf("queue: %s", faults[0])
	}
	return nil
}

func (p Profile) validateStorage() error {
	workspace := p.Workspace
	if workspace.ClaimName != "" && (workspace.Size != nil || workspace.StorageClassName != "") {
		return errors.New("workspace: claimName names a claim that exists, and size and storageClassName describe a new one; remove one or the other")
	}
	if workspace.Name != "" {
		return errors.New("workspace: name would put all users' files in one folder; remove it, and each user's folder gets a workspace of its own")
	}
	if !slices.Contains([]v1alpha1.WorkspaceMode{"", v1alpha1.WorkspaceShared, v1alpha1.WorkspaceExported, v1alpha1.WorkspaceCopied}, workspace.Mode) {
		return errors.New("workspace: mode must be Shared or Exported")
	}
	err := validateFolder("workspace", workspace.SubPath, workspace.MountPath)
	switch {
	case err != nil || p.Home == nil:
		return err
	case p.Home.ClaimName == "":
		return errors.New("home: claimName is required")
	}
	return validateFolder("home", p.Home.SubPath, p.Home.MountPath)
}

func validateFolder(field, subPath, mountPath string) error {
	switch {
	case path.IsAbs(subPath) || slices.Contains(strings.Split(subPath, "/"), ".."):
		return fmt.Errorf("%s: subPath must be relative, and have no .. in it", field)
	case mountPath != "" && (!path.IsAbs(mountPath) || path.Clean(mountPath) == "/"):
		return fmt.Errorf("%s: mountPath must be an absolute path below /", field)
	}
	return nil
}
