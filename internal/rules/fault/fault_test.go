package fault_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

func TestMessagesAreShortAndValid(t *testing.T) {
	for _, detail := range []string{strings.Repeat("é", 2000), "x" + strings.Repeat("é", 2000), strings.Repeat("a\xff", 2000)} {
		got := fault.New(fault.ParseError, "%s", detail).Error()
		if len(got) > 1024 || !utf8.ValidString(got) || !strings.HasPrefix(got, "envfile: ParseError: ") {
			t.Errorf("%d bytes: %q", len(got), got)
		}
	}
}

func TestFromDropsForeignText(t *testing.T) {
	if got := fault.From(errors.New("secret")); got.Reason != fault.Internal || strings.Contains(got.Error(), "secret") {
		t.Errorf("got %v", got)
	}
	if wrapped := fmt.Errorf("wrapped: %w", fault.New(fault.Denied, "x")); !fault.Is(wrapped, fault.Denied) || fault.Is(nil, fault.Internal) {
		t.Error("Is misreads a wrapped fault or nil")
	}
}
