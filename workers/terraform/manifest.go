package terraform

import (
	"context"
	_ "embed"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	inputPath = "/input"
	workPath  = "/work"

	scriptFile = "destroy.sh"
	stateFile  = "state.gz"
	envPrefix  = "env."

	nobody = 65532
	// uidRangeAnnotation marks a namespace whose Pods OpenShift gives their user, refusing any other.
	uidRangeAnnotation = "openshift.io/sa.scc.uid-range"
	// jobRetention is how long a finished Job and its log are kept.
	jobRetention = 24 * time.Hour
	// stopPatience lets the program finish a request and release its lock.
	stopPatience = 2 * time.Minute
)

//go:embed destroy.sh
var script []byte

// jobInput is the Secret that a Job reads everything from, so that its own
// spec, which the ledger keeps, holds nothing private.
type jobInput struct {
	data  map[string][]byte
	files []corev1.KeyToPath
}

func (c *cleanup) jobInput(r *run) jobInput {
	input := jobInput{data: map[string][]byte{}}
	input.addFile(scriptFile, scriptFile, script)
	if c.state != nil {
		input.addFile(stateFile, stateFile, c.state.secret.Fields.Data[stateKey])
	}
	for name, content := range r.files {
		input.addFile("module."+name, "module/"+name, []byte(content))
	}
	for name, value := range r.values {
		input.data[envPrefix+name] = []byte(value)
	}
	return input
}

func (j *jobInput) addFile(key, path string, content []byte) {
	j.data[key] = content
	j.files = append(j.files, corev1.KeyToPath{Key: key, Path: path})
}

func (j *jobInput) size() (bytes int) {
	for _, value := range j.data {
		bytes += len(value)
	}
	return bytes
}

func (j *jobInput) secretOf(owner *backend.Object[job]) corev1.Secret {
	return corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, Name: owner.Name, Labels: owner.Labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}},
		},
		Immutable: new(true),
		Data:      j.data,
	}
}

// givenEnvironment treats every variable that a Job was given as secret.
func givenEnvironment(input *secret) (given environment) {
	for key, value := range input.Fields.Data {
		if strings.HasPrefix(key, envPrefix) {
			given.secrets = append(given.secrets, string(value))
		}
	}
	return given
}

// podSecurity names a user unless the cluster does, since the image's own may be root.
func (c *cleanup) podSecurity(ctx context.Context) (*corev1.PodSecurityContext, error) {
	sandbox, err := backend.Find[struct{}](ctx, c.cluster, related.Key{Kind: "Namespace", Name: c.config.Destroy.Job.Namespace})
	// A person may have rights in the sandbox and none to its Namespace, but not on OpenShift.
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	security := &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if sandbox == nil || sandbox.Annotations[uidRangeAnnotation] == "" {
		security.RunAsUser = new(int64(nobody))
		security.RunAsGroup = new(int64(nobody))
		security.FSGroup = new(int64(nobody))
	}
	return security, nil
}

// jobManifest meets the restricted Pod Security Standard. The object chooses
// nothing in it but names of files and variables, and checked arguments.
func (c *cleanup) jobManifest(r *run, input jobInput, security *corev1.PodSecurityContext) batchv1.Job {
	settings := c.config.Destroy.Job
	name := c.jobPrefix() + strconv.Itoa(c.lastRun+1)
	labels := map[string]string{ownerLabel: string(c.object.UID), "app.kubernetes.io/managed-by": "lastrites"}

	container := corev1.Container{
		Name: "destroy", Image: settings.Image, Resources: settings.Resources,
		Command: []string{
			"sh", inputPath + "/" + scriptFile, c.config.Destroy.Program, inputPath, workPath,
			corev1.TerminationMessagePathDefault, r.workspace, r.statePath(), r.source, strconv.FormatBool(c.resumes(r)),
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "input", MountPath: inputPath, ReadOnly: true}, {Name: "work", MountPath: workPath}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	for _, variable := range slices.Sorted(maps.Keys(r.values)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: envPrefix + variable},
		}})
	}
	return batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: settings.Namespace, Name: name, Labels: labels, Annotations: map[string]string{
			objectAnnotation: c.object.String(), backendAnnotation: c.backendDigest(), versionAnnotation: c.stateVersion(),
			attemptAnnotation: c.attemptDigest(r),
		}},
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)),
			ActiveDeadlineSeconds:   new(int64(math.Ceil(settings.timeout.Seconds()))),
			TTLSecondsAfterFinished: new(int32(jobRetention.Seconds())),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				RestartPolicy:                 corev1.RestartPolicyNever,
				AutomountServiceAccountToken:  new(false),
				EnableServiceLinks:            new(false),
				TerminationGracePeriodSeconds: new(int64(stopPatience.Seconds())),
				SecurityContext:               security,
				Containers:                    []corev1.Container{container},
				Volumes: []corev1.Volume{
					{Name: "input", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Items: input.files}}},
					{Name: "work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: settings.disk()}}},
				},
			}},
		},
	}
}
