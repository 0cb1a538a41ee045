package helmrelease

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxSize is over thirty times what a Secret can hold compressed.
const maxSize = 32 << 20

var gzipMagic = []byte{0x1f, 0x8b, 0x08}

// unpack undoes Helm's own encoding, which comes on top of the Secret's.
func unpack(stored []byte, into any) error {
	text, err := base64.StdEncoding.AppendDecode(nil, stored)
	if err != nil {
		return errors.New("its release is not in base64")
	}
	if bytes.HasPrefix(text, gzipMagic) {
		text, err = decompress(text)
	}
	if err != nil {
		return fmt.Errorf("its release cannot be decompressed: %w", err)
	}
	if json.Unmarshal(text, into) != nil {
		return errors.New("its release is not in Helm's format")
	}
	return nil
}

func decompress(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxSize+1))
	if len(text) > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)
	}
	return text, err
}

func pack(content map[string]json.RawMessage) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(writer).Encode(content), writer.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
