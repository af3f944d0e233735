package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"

	"sigs.k8s.io/secrets-store-csi-driver/provider/v1alpha1"
	"sigs.k8s.io/yaml"
)

// A provider imitates Vault's provider. It takes the same list of objects, and looks them up in a file
// that the test writes: a JSON object of paths, each an object of keys.
type provider struct {
	v1alpha1.UnimplementedCSIDriverProviderServer
}

func (*provider) Mount(_ context.Context, request *v1alpha1.MountRequest) (*v1alpha1.MountResponse, error) {
	var (
		class   struct{ Objects string }
		objects []struct{ ObjectName, SecretPath, SecretKey string }
		store   map[string]map[string]string
	)
	if err := json.Unmarshal([]byte(request.GetAttributes()), &class); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal([]byte(class.Objects), &objects); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(sockets + "store.json")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &store); err != nil {
		return nil, err
	}
	version := fmt.Sprint(crc32.ChecksumIEEE(data))
	response := &v1alpha1.MountResponse{}
	for _, object := range objects {
		value, found := store[object.SecretPath][object.SecretKey]
		if !found {
			return nil, fmt.Errorf("no key %s at %s", object.SecretKey, object.SecretPath)
		}
		response.Files = append(response.Files, &v1alpha1.File{Path: object.ObjectName, Mode: 0o644, Contents: []byte(value)})
		response.ObjectVersion = append(response.ObjectVersion, &v1alpha1.ObjectVersion{Id: object.ObjectName, Version: version})
	}
	return response, nil
}
