package openstack

import (
	"cmp"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	serverKind  = "OpenStackServer"
	machineKind = "OpenStackMachine"
	clusterKind = "OpenStackCluster"

	// The provider of 2019 had no kinds of its own.
	legacyGroup        = "cluster.k8s.io"
	legacyKind         = "Machine"
	legacyIDAnnotation = "openstack-resourceId"
)

// object is any of the four kinds above. They share field names, so one struct
// reads them all.
type object = backend.Object[fields]

type fields struct {
	Spec struct {
		IdentityRef identity `json:"identityRef"`
		serverSpec
		clusterSpec
		ProviderSpec struct {
			Value legacySpec `json:"value"`
		} `json:"providerSpec"`
	} `json:"spec"`
	Status struct {
		InstanceID string `json:"instanceID"`
		portStatus
		clusterStatus
	} `json:"status"`
}

type serverSpec struct {
	ProviderID string `json:"providerID"`
	Ports      []struct {
		NameSuffix  string `json:"nameSuffix"`
		Description string `json:"description"`
		Network     byID   `json:"network"`
	} `json:"ports"`
	RootVolume             *struct{} `json:"rootVolume"`
	AdditionalBlockDevices []struct {
		Name    string `json:"name"`
		Storage struct {
			Type string `json:"type"`
		} `json:"storage"`
	} `json:"additionalBlockDevices"`
	FloatingIPPoolRef *struct{} `json:"floatingIPPoolRef"`
}

type portStatus struct {
	Resolved struct {
		Ports []plannedPort `json:"ports"`
	} `json:"resolved"`
	Resources struct {
		Ports []byID `json:"ports"`
	} `json:"resources"`
}

// plannedPort is what the provider decides of a port before it creates it.
type plannedPort struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	NetworkID   string `json:"networkID"`
}

type clusterSpec struct {
	ManagedSubnets       []struct{} `json:"managedSubnets"`
	Router               *byID      `json:"router"`
	ControlPlaneEndpoint struct {
		Host string `json:"host"`
	} `json:"controlPlaneEndpoint"`
	Bastion *struct {
		toggle
		FloatingIP string `json:"floatingIP"`
	} `json:"bastion"`
	APIServer struct {
		FloatingIP          string  `json:"floatingIP"`
		ManagedLoadBalancer *toggle `json:"managedLoadBalancer"`
	} `json:"apiServer"`
	// v1beta1 has these two in place of apiServer.
	APIServerFloatingIP   string  `json:"apiServerFloatingIP"`
	APIServerLoadBalancer *toggle `json:"apiServerLoadBalancer"`
}

type clusterStatus struct {
	Network                   byID `json:"network"`
	Router                    byID `json:"router"`
	ControlPlaneSecurityGroup byID `json:"controlPlaneSecurityGroup"`
	WorkerSecurityGroup       byID `json:"workerSecurityGroup"`
	BastionSecurityGroup      byID `json:"bastionSecurityGroup"`
	Bastion                   struct {
		ID         string `json:"id"`
		Name       string `json:"name"`
		FloatingIP string `json:"floatingIP"`
		portStatus
	} `json:"bastion"`
	APIServerManagedLoadBalancer loadBalancerStatus `json:"apiServerManagedLoadBalancer"`
	APIServerLoadBalancer        loadBalancerStatus `json:"apiServerLoadBalancer"` // v1beta1
}

type loadBalancerStatus struct {
	ID         string `json:"id"`
	IP         string `json:"ip"`
	InternalIP string `json:"internalIP"`
}

type legacySpec struct {
	Kind         string             `json:"kind"`
	CloudName    string             `json:"cloudName"`
	CloudsSecret backend.SecretName `json:"cloudsSecret"`
}

type byID struct {
	ID string `json:"id"`
}

type toggle struct {
	Enabled *bool `json:"enabled"`
}

func (t toggle) on() bool { return t.Enabled == nil || *t.Enabled }

// providerID is the server in spec.providerID, openstack://<region>/<id>.
func (f *fields) providerID() string {
	return f.Spec.ProviderID[strings.LastIndex(f.Spec.ProviderID, "/")+1:]
}

func (f *fields) loadBalancer() loadBalancerStatus {
	return cmp.Or(f.Status.APIServerManagedLoadBalancer, f.Status.APIServerLoadBalancer)
}

func (f *fields) hasLoadBalancer() bool {
	spec := cmp.Or(f.Spec.APIServer.ManagedLoadBalancer, f.Spec.APIServerLoadBalancer)
	return f.loadBalancer().ID != "" || (spec != nil && spec.on())
}

func (f *fields) hasBastion() bool {
	return f.Status.Bastion.ID != "" || (f.Spec.Bastion != nil && f.Spec.Bastion.on())
}

// broughtAddress reports whether the user supplied a floating IP.
func (f *fields) broughtAddress(address string) bool {
	if f.Spec.Bastion != nil && f.Spec.Bastion.FloatingIP == address {
		return true
	}
	return address == f.Spec.APIServer.FloatingIP || address == f.Spec.APIServerFloatingIP
}

// clusterName is the Cluster behind an OpenStackCluster.
func clusterName(cluster *object) string { return cmp.Or(capi.ClusterName(cluster), cluster.Name) }

// resourceName is what the provider builds a cluster's resource names from.
func resourceName(cluster *object) string { return cluster.Namespace + "-" + clusterName(cluster) }

// createdBy is the description that the provider gives to what it creates.
func createdBy(cluster string) string {
	return "Created by cluster-api-provider-openstack cluster " + cluster
}

func providerKey(kind, namespace, name string) related.Key {
	return related.Key{Group: capi.InfrastructureGroup, Kind: kind, Namespace: namespace, Name: name}
}
