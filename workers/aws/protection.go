package aws

import (
	"context"
	"strconv"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const configurationKind = "LoadBalancerConfiguration"

var attributeAnnotations = []string{
	"alb.ingress.kubernetes.io/load-balancer-attributes",
	"service.beta.kubernetes.io/aws-load-balancer-attributes",
}

// refuseProtected honours deletion protection wherever it is set. The controller would switch off one that only AWS has.
func (a *attempt) refuseProtected(ctx context.Context, balancers []*cloud.LoadBalancer, objects ...*front) error {
	if len(balancers) == 0 {
		return nil
	}
	const refusal = "load balancer %s has deletion protection, set in %s, so nothing was deleted; lift it and replay, " +
		"or strip the finalizer to keep the load balancer"
	for _, object := range objects {
		source, err := a.protectionOf(ctx, object)
		if err != nil {
			return err
		}
		if source != "" {
			return backend.Refuse(refusal, balancers[0].Name, source)
		}
	}
	for _, balancer := range balancers {
		protected, err := a.cloud.Protected(ctx, balancer)
		if err != nil {
			return err
		}
		if protected {
			return backend.Refuse(refusal, balancer.Name, "AWS")
		}
	}
	return nil
}

// protectionOf says where an object asks for deletion protection, if it does.
func (a *attempt) protectionOf(ctx context.Context, object *front) (source string, err error) {
	if a.kind == gatewayKind {
		return a.protectionOfGateway(ctx, object)
	}
	for _, annotation := range attributeAnnotations {
		for attribute := range strings.SplitSeq(object.Annotations[annotation], ",") {
			if name, value, _ := strings.Cut(attribute, "="); protects(name, value) {
				return "the annotation " + annotation + " of " + object.String(), nil
			}
		}
	}
	return "", nil
}

func protects(attribute, value string) bool {
	on, _ := strconv.ParseBool(strings.TrimSpace(value))
	return on && strings.TrimSpace(attribute) == cloud.DeletionProtection
}

type gatewayClassFields struct {
	Spec struct {
		ParametersRef reference `json:"parametersRef"`
	} `json:"spec"`
}

type configurationFields struct {
	Spec struct {
		Attributes []struct {
			Key   string `json:"key"`
			Value string `json:"value"`
		} `json:"loadBalancerAttributes"`
	} `json:"spec"`
}

// protectionOfGateway reads its own configuration and that of its class. Either is enough.
func (a *attempt) protectionOfGateway(ctx context.Context, gateway *front) (source string, err error) {
	own := gateway.Fields.Spec.Infrastructure.ParametersRef
	own.Namespace = gateway.Namespace
	references := []reference{own}
	if name := gateway.Fields.Spec.GatewayClassName; name != "" {
		class, err := backend.Find[gatewayClassFields](ctx, a.kubernetes, related.Key{Group: gatewayGroup, Kind: "GatewayClass", Name: name})
		if err != nil {
			return "", err
		}
		if class != nil {
			references = append(references, class.Fields.Spec.ParametersRef)
		}
	}
	for _, ref := range references {
		if ref.Kind != configurationKind {
			continue
		}
		wanted := related.Key{Group: gatewayConfigGroup, Kind: configurationKind, Namespace: ref.Namespace, Name: ref.Name}
		configuration, err := backend.Find[configurationFields](ctx, a.kubernetes, wanted)
		if err != nil {
			return "", err
		}
		if configuration == nil {
			continue
		}
		for _, attribute := range configuration.Fields.Spec.Attributes {
			if protects(attribute.Key, attribute.Value) {
				return configuration.String(), nil
			}
		}
	}
	return "", nil
}
