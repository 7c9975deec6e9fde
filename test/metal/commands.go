//go:build linux

package metal

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os/exec"
	"strings"
	"text/template"
	"time"
)

// patience bounds every wait, and every command on a host.
const patience = 5 * time.Minute

//go:embed files standin/main.go
var files embed.FS

func file(name string) string {
	text, err := files.ReadFile(name)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return string(text)
}

func render(name string, values map[string]any) string {
	var text strings.Builder
	if err := template.Must(template.New(name).Option("missingkey=error").Parse(file(name))).Execute(&text, values); err != nil {
		panic(err) // so are the keys
	}
	return text.String()
}

// output runs a command, and returns its stdout. An error quotes the end of all that it wrote.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	if err := cmd.Run(); err != nil {
		all := stdout.String() + stderr.String()
		return stdout.String(), fmt.Errorf("%w:\n%s", err, all[max(0, len(all)-3000):])
	}
	return stdout.String(), nil
}

// shell runs a script on this machine.
func shell(dir, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "sh", append([]string{"-euc", script, "sh"}, args...)...)
	cmd.Dir = dir
	return output(cmd)
}

// await tries until there is no error, and gives up with the last one.
func await(ctx context.Context, what string, limit time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		if !pause(ctx) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
}

// pause spaces the turns of a loop, and tells whether to go on.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(250 * time.Millisecond):
		return true
	}
}
