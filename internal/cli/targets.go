package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/lastrites/lastrites/internal/kube"
)

var errTargets = errors.New("name objects as TYPE/NAME... or TYPE NAME..., or give -f FILE: " +
	"for example namespace/staging, or pvc data -n orders")

// target is an object as a person names it.
type target struct {
	typeName, name string
	// namespace, kind and uid are set only by a manifest.
	namespace string
	kind      schema.GroupKind
	uid       types.UID
}

// targetFlags lets a command take its objects from arguments, or from manifests.
type targetFlags struct{ files []string }

func addTargetFlags(cmd *cobra.Command) *targetFlags {
	f := &targetFlags{}
	cmd.Flags().StringSliceVarP(&f.files, "filename", "f", nil, "File or directory of manifests that name the objects; - is stdin")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	return f
}

// check needs neither the files nor a cluster.
func (f *targetFlags) check(args []string) error {
	if len(f.files) == 0 {
		_, err := targetsInArgs(args)
		return err
	}
	if len(args) > 0 {
		return errors.New("give either objects or -f")
	}
	return nil
}

// targets returns at least one, and each once. namespace is -n, which no manifest may contradict.
func (f *targetFlags) targets(args []string, namespace string) (found []target, err error) {
	if len(f.files) == 0 {
		found, err = targetsInArgs(args)
	} else {
		found, err = targetsInFiles(f.files, namespace)
	}
	var distinct []target
	seen := map[target]bool{}
	for _, t := range found {
		if !seen[t] {
			distinct = append(distinct, t)
		}
		seen[t] = true
	}
	return distinct, err
}

func targetsInArgs(args []string) (found []target, err error) {
	var sharedType []string
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		sharedType, args = args[:1], args[1:]
	}
	if len(args) == 0 {
		return nil, errTargets
	}
	for _, arg := range args {
		typeName, name, err := splitTarget(slices.Concat(sharedType, []string{arg}))
		if err != nil {
			return nil, errTargets
		}
		found = append(found, target{typeName: typeName, name: name})
	}
	return found, nil
}

func targetsInFiles(files []string, namespace string) (found []target, err error) {
	options := &resource.FilenameOptions{Filenames: files}
	manifests, err := resource.NewLocalBuilder().Unstructured().FilenameParam(false, options).Flatten().Do().Infos()
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		object, err := meta.Accessor(manifest.Object)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", manifest.Source, err)
		}
		kind := manifest.Object.GetObjectKind().GroupVersionKind().GroupKind()
		t := target{typeName: kind.String(), name: object.GetName(), namespace: object.GetNamespace(), kind: kind, uid: object.GetUID()}
		if t.name == "" {
			return nil, fmt.Errorf("%s has a %s with no name", manifest.Source, kind.Kind)
		}
		if namespace != "" && t.namespace != "" && t.namespace != namespace {
			return nil, fmt.Errorf("%s has %s %s/%s, which is not in namespace %s: leave out -n",
				manifest.Source, kind.Kind, t.namespace, t.name, namespace)
		}
		found = append(found, t)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("there is no object in %s", strings.Join(files, ", "))
	}
	return found, nil
}

// read returns a target with its body, and fails as [diagnose.Diagnoser.Target] does. To a
// manifest, an object of another API group or with another UID is a [kube.ErrNotFound].
func (d diagnoser) read(ctx context.Context, t target) (*kube.Object, error) {
	if !t.kind.Empty() {
		if _, err := d.client.Find(ctx, t.kind); kube.Absent(err) {
			return nil, err
		}
	}
	object, err := d.Target(ctx, t.typeName, cmp.Or(t.namespace, d.namespace), t.name)
	switch {
	case err != nil:
		return nil, err
	case !t.kind.Empty() && t.kind != object.Kind.GroupKind():
		return nil, fmt.Errorf("%s %q %w", t.kind, t.name, kube.ErrNotFound)
	case t.uid != "" && t.uid != object.UID:
		return nil, fmt.Errorf("%s with the UID %s %w: another has its name", object, t.uid, kube.ErrNotFound)
	}
	return object, nil
}
