package aws

import (
	"context"
	"sync"
	"time"

	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const listingTimeout = 2 * time.Minute

// regions is what a handler's attempts share: each region's credentials, and listings that they ask for together.
type regions struct {
	options  []func(*sdkconfig.LoadOptions) error
	clients  sync.Map
	listings *batch.Batcher[listing, struct{}, *cloud.Inventory]
}

type listing struct {
	client *cloud.Client
	vpc    string
}

func newRegions(options ...func(*sdkconfig.LoadOptions) error) *regions {
	return &regions{options: options, listings: batch.Reads(func(ctx context.Context, of listing) (*cloud.Inventory, error) {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		return of.client.Inventory(ctx, of.vpc)
	})}
}

func (r *regions) client(ctx context.Context, region string) (*cloud.Client, error) {
	if known, found := r.clients.Load(region); found {
		return known.(*cloud.Client), nil
	}
	client, err := cloud.New(ctx, region, r.options...)
	if err != nil {
		return nil, err
	}
	first, _ := r.clients.LoadOrStore(region, client)
	return first.(*cloud.Client), nil
}

// connect proves, once an attempt, that the credentials lead to the configured account and VPC.
func (a *attempt) connect(ctx context.Context) error {
	if a.cloud != nil {
		return nil
	}
	client, err := a.regions.client(ctx, a.config.Region)
	if err != nil {
		return err
	}
	account, err := client.Account(ctx)
	if err != nil {
		return err
	}
	if account != a.config.Account {
		return backend.Refuse("the AWS credentials are for account %q, and the config's account is %s", account, a.config.Account)
	}
	found, err := client.HasVPC(ctx, a.config.VPC)
	if err != nil {
		return err
	}
	if !found {
		return backend.Refuse("account %s has no %s in %s; check the config's vpc and region", account, a.config.VPC, a.config.Region)
	}
	a.cloud = client
	return nil
}

// inventory was listed after it was asked for. Other attempts may hold the same one, so it is only read.
func (a *attempt) inventory(ctx context.Context) (*cloud.Inventory, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	return a.regions.listings.Do(ctx, listing{a.cloud, a.config.VPC})
}
