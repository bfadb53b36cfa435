package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func (p platform) npmName() string { return "ownerdb-" + p.os + "-" + p.cpu }

// packNodeClient writes the package ownerdb. npm installs the one of its optional dependencies that fits.
func packNodeClient(out, version string) error {
	var manifest map[string]json.RawMessage // raw, because the order of the conditions in "exports" matters
	if err := json.Unmarshal(read("node/package.json"), &manifest); err != nil {
		return err
	}
	binaries := map[string]string{}
	for _, p := range platforms {
		binaries[p.npmName()] = version
	}
	fields := map[string]any{"optionalDependencies": binaries}
	for key, value := range manifest {
		fields[key] = value
	}
	files, err := sources("node", "lib")
	if err != nil {
		return err
	}
	return writeTarball(out, "ownerdb", version, fields, append(files, file{"README.md", 0o644, readme()}))
}

func packNodeBinary(out, version string, p platform, binary file) error {
	return writeTarball(out, p.npmName(), version, map[string]any{
		"description":     fmt.Sprintf("The binary of the package ownerdb for %s on %s", p.os, p.cpu),
		"license":         "MIT",
		"os":              []string{p.os},
		"cpu":             []string{p.cpu},
		"preferUnplugged": true, // Yarn must not leave it in a zip file
	}, []file{binary})
}

func writeTarball(out, name, version string, manifest map[string]any, files []file) error {
	manifest["name"], manifest["version"] = name, version
	var encoded, packed bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(manifest)
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, f := range append(files, file{"package.json", 0o644, encoded.Bytes()}, file{"LICENSE", 0o644, license()}) {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: "package/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: fixedTime}))
		_, writeErr := archive.Write(f.data)
		err = errors.Join(err, writeErr)
	}
	if err := errors.Join(err, archive.Close(), zipper.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, name+"-"+version+".tgz"), packed.Bytes(), 0o644)
}
