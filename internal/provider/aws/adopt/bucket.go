package adopt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/tags"
)

// bucket is a store in S3.
type bucket struct {
	clients      *aws.Clients
	name, prefix string
}

func (b bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b bucket) locate(name string) string { return "s3://" + b.name + "/" + b.key(name) }

func (b bucket) read(ctx context.Context, name string) ([]byte, error) {
	doing := "reading " + b.locate(name)
	object, err := b.clients.S3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: sdk.String(b.key(name))})
	if aws.ErrorCode(err) == "NoSuchKey" {
		return nil, fmt.Errorf("%s: %w", doing, fs.ErrNotExist)
	} else if err != nil {
		return nil, tags.Explain(doing, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	return data, tags.Explain(doing, err)
}

func (b bucket) create(ctx context.Context, name string, data []byte) error {
	doing := "writing " + b.locate(name)
	_, err := b.clients.S3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: sdk.String(b.key(name)), Body: bytes.NewReader(data), IfNoneMatch: sdk.String("*"),
	})
	if aws.ErrorCode(err) == "PreconditionFailed" {
		return fmt.Errorf("%s: %w", doing, fs.ErrExist)
	}
	return tags.Explain(doing, err)
}

func (b bucket) list(ctx context.Context, folder string) ([]string, error) {
	prefix := b.key(folder) + "/"
	var names []string
	pages := s3.NewListObjectsV2Paginator(b.clients.S3, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, Delimiter: sdk.String("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, tags.Explain("listing "+b.locate(folder), err)
		}
		for _, object := range page.Contents {
			names = append(names, strings.TrimPrefix(sdk.ToString(object.Key), prefix))
		}
	}
	return names, nil
}
