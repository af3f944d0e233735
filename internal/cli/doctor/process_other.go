//go:build !linux

package doctor

import (
	"context"
	"errors"
)

func peerPID(context.Context, string) (int, error) {
	return 0, errors.New("this check works only on Linux")
}

func readsAnyFile() bool { return false }
