package helper

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// parseOptions reads a client's options. Each may be spelled as in Node or as in Python.
func parseOptions(options map[string]any) (o claim.Options, err error) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch value := options[name]; name {
		case "label":
			o.Label, err = fromString(value, asIs)
		case "lifetime":
			o.Lifetime, err = fromString(value, asIs)
		case "singleton":
			o.Singleton, err = boolean(value)
		case "guest":
			o.Guest, err = boolean(value)
		case "wait":
			if o.Wait, err = fromString(value, lifetime.ParseDuration); o.Wait == 0 {
				o.Wait = -1 // not at all
			}
		case "readyWithin", "ready_within":
			o.ReadyWithin, err = fromString(value, lifetime.ParseDuration)
		case "tiedToParent", "tied_to_parent":
			o.TiedToParent, err = boolean(value)
		default:
			err = errors.New("unknown option")
		}
		if err == nil {
			_, err = o.Request()
		}
		if err != nil {
			return o, optionError{fmt.Errorf("%s: %w", name, err)}
		}
	}
	return o, nil
}

func asIs(s string) (string, error) { return s, nil }

func fromString[T any](value any, parse func(string) (T, error)) (result T, err error) {
	if s, ok := value.(string); ok {
		return parse(s)
	}
	return result, fmt.Errorf("%v is not a string", value)
}

func boolean(value any) (bool, error) {
	if b, ok := value.(bool); ok {
		return b, nil
	}
	return false, fmt.Errorf("must be the boolean true or false, not %v", value)
}

// locate returns the file that SQLite would open for a name in the folder dir, or "" for a database in memory.
// The role is a guest's if the name asks only to read.
func locate(name, dir string) (path string, role sidecar.Role, err error) {
	path, role = name, sidecar.RoleOwner
	if uri, isURI := strings.CutPrefix(name, "file:"); isURI {
		uri, _, _ = strings.Cut(uri, "#")
		escaped, rawQuery, _ := strings.Cut(uri, "?")
		query, _ := url.ParseQuery(rawQuery)
		if query.Get("mode") == "memory" || query.Get("vfs") == "memdb" {
			return "", role, nil
		}
		if after, hasHost := strings.CutPrefix(escaped, "//"); hasHost {
			escaped = strings.TrimPrefix(after, "localhost")
		}
		if path, err = url.PathUnescape(escaped); err != nil {
			return "", role, optionError{fmt.Errorf("the URI %q: %w", name, err)}
		}
		if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" { // as in file:///C:/data
			path = drive
		}
		if query.Get("mode") == "ro" {
			role = sidecar.RoleGuest
		}
	}
	switch {
	case path == ":memory:":
		return "", role, nil
	case path == "":
		return "", role, optionError{errors.New("the path is empty")}
	case strings.HasPrefix(filepath.ToSlash(path), "~/"): // the claim would create a folder called ~
		return "", role, optionError{fmt.Errorf("SQLite does not read the ~ in %q as the home folder; pass the full path", path)}
	case filepath.IsAbs(path) || filepath.VolumeName(path) != "":
		return path, role, nil
	case os.IsPathSeparator(path[0]): // on Windows, the root of the current drive
		return filepath.VolumeName(dir) + path, role, nil
	}
	// filepath.Join would cancel "link/.." before the link is followed.
	return dir + string(filepath.Separator) + path, role, nil
}
