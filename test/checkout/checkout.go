// Package checkout finds the files of this repository from a test in any of its folders.
package checkout

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
)

var root = sync.OnceValue(func() string {
	goMod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Sprintf("asking go for the module's folder: %v", err))
	}
	return filepath.Dir(string(goMod))
})

// Path makes an absolute path of one that starts at the top of the repository.
func Path(elements ...string) string { return filepath.Join(root(), filepath.Join(elements...)) }
