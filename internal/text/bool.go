package text

import (
	"errors"
	"strings"
)

// ParseBool reads the value of any key in a data source name that is on or off.
func ParseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "1", "t", "true", "yes", "on":
		return true, nil
	case "0", "f", "false", "no", "off":
		return false, nil
	}
	return false, errors.New("want 1, true, yes, on, 0, false, no or off")
}
