package podview

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	"sigs.k8s.io/json"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// These limit one Pod as JSON, and so the memory that decoding it takes. A limit on bytes alone is not enough:
// an empty argument takes 3 bytes as JSON, and 16 when decoded.
const (
	maxPodBytes  = 2 << 20
	maxPodValues = 100_000
)

var (
	errMalformed = errors.New("the API server's answer is truncated or is not a Pod; check its health")
	errTooLarge  = fmt.Errorf("the Pod is over the limit of %d MiB or %d values as JSON; move its largest parts into a ConfigMap",
		maxPodBytes>>20, maxPodValues)
)

// decode matches keys exactly, as the API server and the kubelet do. encoding/json ignores case, and
// would mistake a tenant's annotation kubernetes.io/Config.Mirror for the kubelet's kubernetes.io/config.mirror.
func decode[T any](pod []byte) (fields T, err error) {
	if json.UnmarshalCaseSensitivePreserveInts(pod, &fields) != nil { // Its error could quote a value.
		err = errMalformed
	}
	return fields, err
}

// decodeSpec decodes a Pod's spec, and uses managedFields to find out who wrote each container.
func decodeSpec(pod []byte) (*podspec.Pod, error) {
	fields, err := decode[struct {
		Metadata struct {
			Managed []podspec.ManagedFields `json:"managedFields"`
		} `json:"metadata"`
		Spec struct {
			podspec.Pod
			podspec.SecretUsers
		} `json:"spec"`
	}](pod)
	spec := fields.Spec.Pod // A copy, so that the cache does not hold the other fields too.
	spec.SetAuthors(fields.Metadata.Managed)
	spec.OtherUses = fields.Spec.List()
	return &spec, err
}

// An identity has the fields that say which Pod this is.
type identity struct {
	Metadata struct {
		Namespace   string `json:"namespace"`
		Name        string `json:"name"`
		UID         string `json:"uid"`
		Annotations struct {
			Mirror *string `json:"kubernetes.io/config.mirror"`
		} `json:"annotations"`
	} `json:"metadata"`
}

// is reports whether this is the Pod that a sandbox runs. A static pod runs under the UID in its
// mirror's annotation. Anyone who creates a Pod can write any UID there, so the namespace and the
// name must match too. See https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/pod/mirror_client.go
func (id identity) is(ref Ref) bool {
	uid := id.Metadata.UID
	if mirrored := id.Metadata.Annotations.Mirror; mirrored != nil {
		uid = *mirrored
	}
	return id.Metadata.Namespace == ref.Namespace && id.Metadata.Name == ref.Name && uid == ref.UID
}

// get reads the latest version of one Pod. It bypasses the API server's cache, which might lack a new pod or a
// new ephemeral container.
func (c *Client) get(ctx context.Context, ref Ref) (*podspec.Pod, error) {
	response, err := c.read(ctx, url.URL{Path: path.Join("namespaces", ref.Namespace, "pods", ref.Name)})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	pod, err := readPod(bufio.NewReader(response.Body), nil)
	if err != nil {
		return nil, err
	}
	id, err := decode[identity](pod)
	if err != nil {
		return nil, err
	}
	if !id.is(ref) {
		return nil, errors.New("the API server has another Pod of this name; wait for the kubelet to replace this one")
	}
	return decodeSpec(pod)
}

// list calls visit with each Pod of the node that is not too large, and with the API server's time.
// The JSON is valid only during that call.
func (c *Client) list(ctx context.Context, visit func(pod []byte, now time.Time) error) error {
	// With this resource version the answer comes from the API server's index of nodes, not from etcd.
	query := url.Values{"fieldSelector": {"spec.nodeName=" + c.node}, "resourceVersion": {"0"}}
	response, err := c.read(ctx, url.URL{Path: "pods", RawQuery: query.Encode()})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return readList(response.Body, func(pod []byte) error { return visit(pod, now) })
}

// Check returns an error if the node's Pods cannot be listed.
func (c *Client) Check(ctx context.Context) error {
	return c.list(ctx, func([]byte, time.Time) error { return nil })
}

// readList calls visit with each item of a PodList that is not too large.
func readList(list io.Reader, visit func(pod []byte) error) error {
	head := json.NewDecoderCaseSensitivePreserveInts(list)
	for {
		token, err := head.Token()
		if err != nil {
			return errMalformed
		}
		if token == "items" {
			break
		}
	}
	items := bufio.NewReader(io.MultiReader(head.Buffered(), list))
	var pod []byte
	for {
		next, err := items.Peek(1)
		switch {
		case err != nil:
			return errMalformed
		case next[0] == ']' || next[0] == '}': // The brace comes first if the items are null.
			return nil
		case next[0] == '{':
			if pod, err = readPod(items, pod[:0]); err == nil {
				err = visit(pod)
			}
		default:
			_, err = items.Discard(1)
		}
		if err != nil && !errors.Is(err, errTooLarge) {
			return err
		}
	}
}

// readPod appends the next JSON object to pod. If the object is too large, it is still read to its end, so
// that one tenant's Pod does not hide the rest of a list.
//
// A json.Decoder cannot do this within the memory bound. It buffers a whole value even to skip it,
// and escapes can make one string of a Pod 9 MB long, for which that buffer grows to 16 MiB.
func readPod(from io.ByteReader, pod []byte) ([]byte, error) {
	var (
		depth, values     int
		inString, escaped bool
	)
	for {
		char, err := from.ReadByte()
		if err != nil {
			return pod, errMalformed
		}
		if len(pod) <= maxPodBytes {
			pod = append(pod, char)
		}
		switch {
		case escaped:
			escaped = false
		case inString:
			escaped = char == '\\'
			inString = char != '"'
		case char == '"':
			inString = true
		case char == ',':
			values++
		case char == '{':
			depth++
		case char == '}' && depth > 1:
			depth--
		case char == '}' && (len(pod) > maxPodBytes || values >= maxPodValues):
			return pod, errTooLarge
		case char == '}':
			return pod, nil
		}
	}
}
