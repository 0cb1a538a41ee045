package console

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lastrites/lastrites/internal/ops/orphans"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/view"
)

func planRetry(v *visit) error {
	id, settings := v.param("id"), v.settings()
	if id == "" {
		return errNoSelection
	}
	return v.startJob("Retry the cleanup of an orphan", v.site.link(pathOf("orphans", id)), func(ctx context.Context, j *job) error {
		records, err := j.site.OpenRecords(ctx, store.Creates, j.note)
		if err != nil {
			return err
		}
		defer records.Close()
		config, err := j.site.ConfigureRetry(records, settings)
		if err != nil {
			return err
		}
		retry, err := orphans.Prepare(ctx, config, id)
		if errors.Is(err, orphans.ErrCannot) {
			j.conclude("Remove what it left by hand, and then dismiss it.")
		}
		if err != nil {
			return err
		}
		return runRetry(ctx, j, retry)
	})
}

func runRetry(ctx context.Context, j *job, retry *orphans.Retry) error {
	strip := retry.Strip
	how := fmt.Sprintf("%s: handler %s, with the config of rule %s", strip.Finalizer, strip.Handler, retry.Rule)
	if len(retry.GivenConfig) > 0 {
		how += " and your " + strings.Join(retry.GivenConfig, ", ")
	}
	planned := entry{Object: strip.Object, Lines: append([]string{how}, under("deletes ", view.ResourceLines(strip.Remaining))...)}
	_, err := j.ask(ctx, question{
		Text: fmt.Sprintf("Delete %s?", count(len(strip.Remaining), "recorded resource")), Button: "Delete",
		Plan: []section{{"To delete, if still there", []entry{planned}}},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, orphans.DefaultTimeout, fmt.Errorf("not done within %s", orphans.DefaultTimeout))
	defer cancel()
	result, err := retry.Run(ctx, j.log)
	summary := "It is reclaimed. " + result.Message
	if err != nil {
		summary = "It was not reclaimed."
	}
	deleted := section{Heading: "Deleted"}
	if len(result.Deleted) > 0 {
		deleted.Entries = []entry{{Object: strip.Object, Lines: view.ResourceLines(result.Deleted)}}
	}
	j.conclude(summary, deleted)
	return err
}

func planDismissal(v *visit) error {
	ids := v.r.PostForm["id"]
	if len(ids) == 0 {
		return errNoSelection
	}
	return v.startJob("Dismiss "+count(len(ids), "orphan"), v.site.link("/orphans"), func(ctx context.Context, j *job) error {
		records, err := j.site.OpenRecords(ctx, store.Amends, j.note)
		if err != nil {
			return err
		}
		defer records.Close()
		return dismiss(ctx, j, records, ids)
	})
}

func dismiss(ctx context.Context, j *job, records *Records, ids []string) error {
	chosen, err := orphans.FindOpen(ctx, records.Editor.Ledger, ids...)
	if err != nil {
		return err
	}
	describe := func(strip *ledger.Act) entry {
		lines := append([]string{strip.Finalizer}, under("left ", view.ResourceLines(strip.Left()))...)
		return entry{Object: strip.Object, Link: j.site.link(pathOf("ledger", strip.ID)), Lines: lines}
	}
	given, err := j.ask(ctx, question{
		Text: fmt.Sprintf("Stop reporting %s?", count(len(chosen), "orphan")), Tally: view.WhatRemains(chosen), Button: "Dismiss",
		Plan: []section{sectionOf("To dismiss", chosen, describe)}, AsksNote: true,
	})
	if err != nil {
		return err
	}
	dismissed, err := orphans.Dismiss(ctx, records.Editor.Ledger, chosen, records.Editor.Actor, given.note)
	j.conclude(fmt.Sprintf("%d of %d dismissed.", len(dismissed), len(chosen)), sectionOf("Dismissed", dismissed, describe))
	return err
}
