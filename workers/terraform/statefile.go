package terraform

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/lastrites/lastrites/workers"
)

const (
	stateFormat = 4
	// initSerial is the highest serial of a state that only init has written.
	initSerial = 1

	// A few KiB of gzip can hold millions of instances, so each thing that a
	// state costs in memory is measured before it is built.
	maxStateBytes   = 32 << 20
	maxInstances    = 20_000
	maxListingBytes = 4 << 20
)

var (
	errUnreadable = fmt.Errorf("is encrypted, damaged, or not of format %d", stateFormat)
	errTooMany    = fmt.Errorf("holds too much to list: over %d resources, or %d MiB of addresses and IDs", maxInstances, maxListingBytes>>20)
)

// state is a Terraform state file.
type state struct {
	raw []byte
	stateHeader
	instances []instance
}

type stateHeader struct {
	Format  int    `json:"version"`
	Program string `json:"terraform_version"`
	Serial  int64  `json:"serial"`
	Lineage string `json:"lineage"`
}

// instance is one managed thing.
type instance struct{ address, id string }

func (i instance) String() string { return workers.Resource{ID: i.address, Name: i.id}.String() }

type stateResource struct {
	Module string `json:"module"`
	Mode   string `json:"mode"`
	Type   string `json:"type"`
	Name   string `json:"name"`
	// Instances are decoded for one resource at a time.
	Instances json.RawMessage `json:"instances"`
}

type stateInstance struct {
	Index      json.RawMessage `json:"index_key"`
	Deposed    string          `json:"deposed"`
	Attributes struct {
		ID json.RawMessage `json:"id"`
	} `json:"attributes"`
	Sensitive json.RawMessage `json:"sensitive_attributes"`
}

// bounded is a JSON array of objects that is counted before it is decoded.
type bounded[T any] []T

func (b *bounded[T]) UnmarshalJSON(data []byte) error {
	var count []struct{}
	if err := json.Unmarshal(data, &count); err != nil {
		return err
	}
	if len(count) > maxInstances {
		return errTooMany
	}
	return json.Unmarshal(data, (*[]T)(b))
}

// decodeState quotes nothing of the state in its errors.
func decodeState(raw []byte, into any) error {
	err := json.Unmarshal(raw, into)
	if err != nil && !errors.Is(err, errTooMany) {
		return errUnreadable
	}
	return err
}

func parseState(raw []byte) (state, error) {
	var file struct {
		stateHeader
		Resources bounded[stateResource] `json:"resources"`
	}
	if err := decodeState(raw, &file); err != nil {
		return state{}, err
	}
	// An encrypted state, or one of an older format, would seem to hold nothing.
	if file.Format != stateFormat {
		return state{}, errUnreadable
	}
	instances, err := managedInstances(file.Resources)
	return state{raw: raw, stateHeader: file.stateHeader, instances: instances}, err
}

func managedInstances(resources []stateResource) ([]instance, error) {
	var instances []instance
	size := 0
	for _, resource := range resources {
		if resource.Mode == "data" || resource.Instances == nil {
			continue
		}
		var stored bounded[stateInstance]
		if err := decodeState(resource.Instances, &stored); err != nil {
			return nil, err
		}
		for _, each := range stored {
			found := resource.instance(each)
			size += len(found.address) + len(found.id)
			if len(instances) == maxInstances || size > maxListingBytes {
				return nil, errTooMany
			}
			instances = append(instances, found)
		}
	}
	return instances, nil
}

func (r stateResource) instance(stored stateInstance) instance {
	found := instance{address: strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")}
	if len(stored.Index) > 0 {
		found.address += "[" + string(stored.Index) + "]"
	}
	if stored.Deposed != "" {
		found.address += " deposed " + stored.Deposed
	}
	// The ID of a random value is the value, which is often a password.
	if !strings.HasPrefix(r.Type, "random_") && !bytes.Contains(stored.Sensitive, []byte(`"id"`)) {
		// An ID that is not a string is left out.
		_ = json.Unmarshal(stored.Attributes.ID, &found.id)
	}
	return found
}

// fresh reports whether nothing has written the state since init made it.
func (s state) fresh() bool { return s.Serial <= initSerial }

func (s state) version() string { return fmt.Sprintf("%.64s/%d", s.Lineage, s.Serial) }

// emptied is the state as a complete destroy leaves it.
func (s state) emptied() state {
	file := struct {
		stateHeader
		Outputs   struct{}    `json:"outputs"`
		Resources [0]struct{} `json:"resources"`
	}{stateHeader: s.stateHeader}
	file.Serial = max(s.Serial, initSerial) + 1
	// Strings and numbers cannot fail to encode.
	raw, _ := json.MarshalIndent(file, "", "  ")
	return state{raw: raw, stateHeader: file.stateHeader}
}

func decompressState(compressed []byte) (state, error) {
	size, err := gunzip(io.Discard, compressed)
	if err != nil {
		return state{}, err
	}
	if size > maxStateBytes {
		return state{}, fmt.Errorf("is over %d MiB", maxStateBytes>>20)
	}
	raw := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := gunzip(raw, compressed); err != nil {
		return state{}, err
	}
	return parseState(raw.Bytes())
}

// gunzip stops one byte past the limit.
func gunzip(to io.Writer, compressed []byte) (size int64, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		size, err = io.Copy(to, io.LimitReader(reader, maxStateBytes+1))
	}
	if err != nil {
		return 0, errors.New("is not whole gzip data")
	}
	return size, nil
}
