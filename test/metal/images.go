//go:build linux

package metal

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/refit-project/refit/test/checkout"
)

// Registry is where kubeadm looks for images by default. In the lab, the depot answers for it.
const Registry = "registry.k8s.io"

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// image is one program on top of the base layer.
type image struct {
	// name is NAME:TAG, or NAME alone for an image that answers to every tag.
	name string
	// source is the program on this machine, and path is where the image has it.
	source, path string
	// dynamic programs need the base layer.
	dynamic bool
}

// descriptor is how one blob refers to another.
type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

// makeImages makes a folder of blobs, named by their digests, and of a link to each image's manifest.
func makeImages(store, root, etcd string) (string, error) {
	images := []image{
		{name: "pause", source: "standin", path: "/pause"},
		{name: "coredns", source: "standin", path: "/coredns"},
		{name: "web", source: "standin", path: "/web"},
		{name: "etcd", source: etcd, path: "/usr/local/bin/etcd"},
	}
	for _, version := range versions {
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
			source, err := program(name, version)
			if err != nil {
				return "", err
			}
			images = append(images, image{name: name + ":" + version, source: source, path: "/usr/local/bin/" + name, dynamic: true})
		}
	}
	built, err := os.Stat(etcd)
	if err != nil {
		return "", err
	}
	baseScript := file("files/base-layer.sh")
	recipe := fmt.Sprint(images, root, built.Size(), baseScript, file("standin/main.go"))
	return makePart(store, "images", recipe, func(dir string) error {
		const build = `CGO_ENABLED=0 go build -C "$1" -ldflags=-s -o "$PWD/standin" .`
		if err := errors.Join(confined(dir, build, checkout.Path("test", "metal", "standin")), confined(dir, baseScript, root)); err != nil {
			return err
		}
		base, err := addLayer(dir, "base")
		if err != nil {
			return err
		}
		for _, image := range images {
			if err := image.add(dir, base); err != nil {
				return fmt.Errorf("%s: %w", image.name, err)
			}
		}
		return nil
	})
}

func (i image) add(dir string, base descriptor) error {
	if err := confined(dir, `install -D "$1" "top$2"`, i.source, i.path); err != nil {
		return err
	}
	top, err := addLayer(dir, "top")
	if err != nil {
		return err
	}
	layers, digests := []descriptor{top}, []string{top.Digest}
	if i.dynamic {
		layers, digests = []descriptor{base, top}, []string{base.Digest, top.Digest}
	}
	config, err := addJSON(dir, "application/vnd.oci.image.config.v1+json", map[string]any{
		"architecture": runtime.GOARCH, "os": "linux",
		"rootfs": map[string]any{"type": "layers", "diff_ids": digests},
		"config": map[string]any{"Env": []string{"PATH=/usr/local/bin:/usr/sbin"}, "Entrypoint": []string{i.path}},
	})
	if err != nil {
		return err
	}
	manifest, err := addJSON(dir, manifestType, map[string]any{"schemaVersion": 2, "mediaType": manifestType, "config": config, "layers": layers})
	if err != nil {
		return err
	}
	return os.Symlink(manifest.Digest, filepath.Join(dir, i.name))
}

// addLayer replaces a folder with its archive, which is not compressed because that would only cost time.
func addLayer(dir, folder string) (descriptor, error) {
	if err := confined(dir, `tar -cf new -C "$1" . && rm -r "$1"`, folder); err != nil {
		return descriptor{}, err
	}
	return addBlob(dir, "application/vnd.oci.image.layer.v1.tar")
}

func addJSON(dir, mediaType string, value any) (descriptor, error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "new"), text, 0o644)
	}
	if err != nil {
		return descriptor{}, err
	}
	return addBlob(dir, mediaType)
}

// addBlob renames the file "new" to its digest.
func addBlob(dir, mediaType string) (descriptor, error) {
	blob, err := os.Open(filepath.Join(dir, "new"))
	if err != nil {
		return descriptor{}, err
	}
	defer blob.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, blob)
	if err != nil {
		return descriptor{}, err
	}
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return descriptor{mediaType, digest, size}, os.Rename(blob.Name(), filepath.Join(dir, digest))
}
