package cases

import core "k8s.io/api/core/v1"

// SecretKey returns an item of env that takes one key of a Secret.
func SecretKey(variable, secret, key string) core.EnvVar {
	return core.EnvVar{Name: variable, ValueFrom: &core.EnvVarSource{
		SecretKeyRef: &core.SecretKeySelector{LocalObjectReference: core.LocalObjectReference{Name: secret}, Key: key},
	}}
}

// WholeSecret returns an item of envFrom that takes every key of a Secret.
func WholeSecret(prefix, secret string) core.EnvFromSource {
	return core.EnvFromSource{Prefix: prefix, SecretRef: &core.SecretEnvSource{LocalObjectReference: core.LocalObjectReference{Name: secret}}}
}

// StandIn returns a case whose app takes PASSWORD from the Secret db, and builds URL on it. A file stands in for that Secret.
func StandIn(name string) Case {
	return Case{
		Name: name, StandIn: "config/db.json", Files: map[string]string{"db.json": `{"db-password": "` + Canary + `", "unused": "1"}`},
		Env:  []core.EnvVar{SecretKey("PASSWORD", "db", "db-password"), {Name: "URL", Value: "pg://:$(PASSWORD)@db"}},
		Want: map[string]string{"PASSWORD": Canary, "URL": "pg://:" + Canary + "@db"}, Absent: []string{"unused", "db-password"},
	}
}
