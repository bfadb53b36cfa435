package proxy

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// interpreters are the programs that run other programs, and so say nothing about who an owner is.
var interpreters = []string{
	"python", "pypy", "py", "node", "nodejs", "deno", "bun", "tsx", "ruby", "perl", "php", "java", "dotnet", "go",
	"sh", "bash", "dash", "zsh", "cmd", "pwsh", "powershell", "env", "npx", "bunx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx",
}

var scriptExtensions = []string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar", ".dll", ".go", ".sh", ".ps1", ".bat"}

// DefaultLabel names the owner that a command line starts. Owners with one name may shorten each other's lifetimes,
// so an interpreter is told apart by its script, or else by a checksum of its arguments, which may be secret.
func DefaultLabel(args []string) string {
	name := filepath.Base(args[0])
	bare := strings.TrimRight(strings.TrimSuffix(strings.ToLower(name), ".exe"), "0123456789.")
	if len(args) > 1 && slices.Contains(interpreters, bare) {
		script := slices.IndexFunc(args[1:], func(arg string) bool {
			return slices.Contains(scriptExtensions, filepath.Ext(arg)) && !strings.ContainsAny(filepath.Base(arg), " \n=")
		})
		if script >= 0 {
			name += " " + filepath.Base(args[1+script])
		} else {
			name += fmt.Sprintf(" #%04x", uint16(crc32.ChecksumIEEE([]byte(strings.Join(args[1:], "\x00")))))
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), sidecar.MaxLabel)], "")
}
