package resolve

import (
	"errors"

	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// A Policy is what a node's operator lets pods ask for.
type Policy struct {
	Deny  DenyList
	Types []volume.Type
}

// NewPolicy checks the values of --deny-env and --volume-types.
func NewPolicy(denyEnv, volumeTypes []string) (Policy, error) {
	deny, denyErr := NewDenyList(denyEnv)
	types, typesErr := volume.ParseTypes(volumeTypes)
	return Policy{deny, types}, errors.Join(denyErr, typesErr)
}
