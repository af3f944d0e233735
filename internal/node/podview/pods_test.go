package podview

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

func itemsOf(list string) (items []string, err error) {
	err = readList(strings.NewReader(list), func(pod []byte) error { items = append(items, string(pod)); return nil })
	return items, err
}

func TestReadListAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var s strings.Builder
		for range random.IntN(6) {
			s.WriteByte(`{}[]"\,:a`[random.IntN(9)])
		}
		quoted, _ := json.Marshal(s.String())
		return string(quoted)
	}
	for range 2000 {
		var want []string
		for range random.IntN(4) {
			want = append(want, fmt.Sprintf(`{%s:[{%s:%s},[]],"b":{}}`, text(), text(), text()))
		}
		head := fmt.Sprintf(`{"metadata":{%s:{"a":[{}]}}, "items": [%s]`, text(), strings.Join(want, " ,\n"))
		list := fmt.Sprintf(`%s, %s:%s}`, head, text(), text())
		if got, err := itemsOf(list); !json.Valid([]byte(list)) || err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: got %q, %v", list, got, err)
		}
		if _, err := itemsOf(head[:random.IntN(len(head))]); err == nil {
			t.Fatalf("a part of %s passed", list)
		}
	}
	if got, err := itemsOf(`{"items":null}`); got != nil || err != nil {
		t.Errorf("null: got %q, %v", got, err)
	}
}

func TestAPodThatIsTooLargeIsNotDecodedAndHidesNoOther(t *testing.T) {
	for name, pod := range map[string]string{
		"bytes":  `{"a": "` + strings.Repeat(`\u0001`, 1_500_000) + `"}`,
		"values": `{"args": [""` + strings.Repeat(`,""`, 650_000) + `]}`,
	} {
		if got, err := itemsOf(`{"items": [{"n":1}, ` + pod + `, {"n":2}]}`); err != nil || !slices.Equal(got, []string{`{"n":1}`, `{"n":2}`}) {
			t.Errorf("%s: got %.80q, %v", name, got, err)
		}
		if held, err := readPod(strings.NewReader(pod), nil); !errors.Is(err, errTooLarge) || len(held) > maxPodBytes+1 {
			t.Errorf("%s: held %d bytes, %v", name, len(held), err)
		}
	}
}

// The cluster tests check these shapes against a real API server and webhook.
func TestAuthors(t *testing.T) {
	const (
		created  = `{"fieldsV1": {"f:spec": {"f:containers": {"k:{\"name\":\"app\"}": {".": {}, "f:name": {}}}}}}`
		setImage = `{"fieldsV1": {"f:spec": {"f:containers": {"k:{\"name\":\"proxy\"}": {"f:image": {}}}}}}`
		status   = `{"fieldsV1": {"f:status": {}}}`
	)
	for managed, want := range map[string][2]podspec.Author{
		created:                  {podspec.Client, podspec.Admission},
		setImage + "," + created: {podspec.Client, podspec.Admission},
		status:                   {podspec.UnknownAuthor, podspec.UnknownAuthor},
		"":                       {podspec.UnknownAuthor, podspec.UnknownAuthor},
	} {
		pod, err := decodeSpec([]byte(`{"metadata": {"managedFields": [` + managed + `]}, "spec": {"containers": [{"name": "app"}, {"name": "proxy", "Author": 0}]}}`))
		if err != nil || [2]podspec.Author{pod.Containers[0].Author, pod.Containers[1].Author} != want {
			t.Errorf("%s: got %+v, %v", managed, pod, err)
		}
	}
}
