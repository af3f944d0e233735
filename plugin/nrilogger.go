package plugin

import (
	"context"

	"go.uber.org/zap"
)

// An nriLogger takes the stub's log. Its information is routine, so it goes to the debug level.
type nriLogger struct{ log *zap.SugaredLogger }

func (l nriLogger) Debugf(_ context.Context, f string, args ...any) { l.log.Debugf(f, args...) }
func (l nriLogger) Infof(_ context.Context, f string, args ...any)  { l.log.Debugf(f, args...) }
func (l nriLogger) Warnf(_ context.Context, f string, args ...any)  { l.log.Warnf(f, args...) }
func (l nriLogger) Errorf(_ context.Context, f string, args ...any) { l.log.Errorf(f, args...) }
