package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// pythonVersion writes a semantic version as PEP 440 wants it. A pre-release that Python has no word for
// becomes a development release, with its name as the local part.
func pythonVersion(version string) string {
	version, local, _ := strings.Cut(version, "+")
	version, pre, _ := strings.Cut(version, "-")
	if match := regexp.MustCompile(`^(alpha|beta|rc)\.?(0|[1-9]\d*)$`).FindStringSubmatch(pre); match != nil {
		version += map[string]string{"alpha": "a", "beta": "b", "rc": "rc"}[match[1]] + match[2]
	} else if pre != "" {
		version, local = version+".dev0", pre+"."+local
	}
	if words := regexp.MustCompile(`[0-9a-z]+`).FindAllString(strings.ToLower(local), -1); words != nil {
		version += "+" + strings.Join(words, ".")
	}
	return version
}

// packWheel writes a wheel as https://packaging.python.org/specifications/binary-distribution-format/ describes it.
func packWheel(out, version string, p platform, binary file) error {
	version = pythonVersion(version)
	files, err := sources("python", "ownerdb")
	if err != nil {
		return err
	}
	binary.name = "ownerdb/bin/" + binary.name
	info := "ownerdb-" + version + ".dist-info/"
	tags := "Tag: py3-none-" + strings.ReplaceAll(p.wheel, ".", "\nTag: py3-none-")
	files = append(files, binary,
		text(info+"METADATA", "Metadata-Version: 2.4\nName: ownerdb\nVersion: %s\n%s\n%s", version, read("python/METADATA"), readme()),
		text(info+"WHEEL", "Wheel-Version: 1.0\nGenerator: ownerdb\nRoot-Is-Purelib: false\n%s\n", tags),
		text(info+"entry_points.txt", "[console_scripts]\nownerdb = ownerdb.__main__:main\n"),
		file{info + "licenses/LICENSE", 0o644, license()})
	var record strings.Builder
	for _, f := range files {
		sum := sha256.Sum256(f.data)
		fmt.Fprintf(&record, "%s,sha256=%s,%d\n", f.name, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.data))
	}

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range append(files, text(info+"RECORD", "%s%sRECORD,,\n", record.String(), info)) {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fixedTime}
		header.SetMode(f.mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(f.data)
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, "ownerdb-"+version+"-py3-none-"+p.wheel+".whl"), packed.Bytes(), 0o644)
}
