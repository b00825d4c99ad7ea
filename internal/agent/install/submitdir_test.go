package install

import (
	"errors"
	"os"
	"testing"
)

func TestOnlyFilesOfTheImageKeepTheWorkspaceFromItsSubmitFolder(t *testing.T) {
	image := t.TempDir()
	if err := errors.Join(os.Mkdir(image+"/empty", 0o755), os.WriteFile(image+"/file", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string]bool{"": true, "/file": true, "/file/below": true, "/empty": false, "/missing/below": false} {
		if _, covers := CheckSubmitDir(image + folder); covers != want {
			t.Errorf("%q: covers = %t", folder, covers)
		}
	}
}
