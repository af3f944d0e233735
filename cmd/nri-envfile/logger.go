package main

import (
	"io"
	"os"

	"github.com/sirupsen/logrus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newLogger returns a JSON logger, and redirects to it what ttrpc logs through logrus. The logger does not
// sample, because the log line is the record of each injection.
func newLogger(level, file string) (*zap.Logger, error) {
	minLevel, err := zapcore.ParseLevel(level)
	if err != nil {
		return nil, err
	}
	out := os.Stderr
	if file != "" {
		out, err = os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
	}
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(out), minLevel)
	log := zap.New(core)
	logrus.SetOutput(io.Discard)
	logrus.AddHook(logrusHook{log.Named("ttrpc")})
	return log, nil
}

// A logrusHook forwards only an entry's message and error. The other fields could hold parts of an NRI message,
// and so a variable's value.
type logrusHook struct{ log *zap.Logger }

func (logrusHook) Levels() []logrus.Level { return logrus.AllLevels }

func (h logrusHook) Fire(entry *logrus.Entry) error {
	level := zap.DebugLevel
	if entry.Level <= logrus.WarnLevel {
		level = zap.WarnLevel
	}
	err, _ := entry.Data[logrus.ErrorKey].(error)
	h.log.Log(level, entry.Message, zap.Error(err))
	return nil
}
