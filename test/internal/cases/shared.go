package cases

import (
	"fmt"

	core "k8s.io/api/core/v1"
)

type texts = map[string]string

// Basic returns a case with one variable, as a starting point for other tests.
func Basic(name string) Case {
	return Case{Name: name, Annotation: "config/app.env", Files: texts{"app.env": "A=" + Canary + "\n"}, Want: texts{"A": Canary}}
}

func key(name, path, key string, optional bool) string {
	return fmt.Sprintf("{name: %s, valueFrom: {fileKeyRef: {volumeName: config, path: %s, key: %s, optional: %t}}}", name, path, key, optional)
}

// WholeFile returns the long form for config/app.env, with further fields.
func WholeFile(fields string) string {
	return "envFrom: [{fileRef: {volumeName: config, path: app.env}}]\n" + fields
}

// Shared returns the cases that a [Case] describes completely, with no further setup.
func Shared() []Case { return append(injected(), refused()...) }

func injected() []Case {
	own := []core.EnvVar{{Name: "OWN", Value: "pod"}, {Name: "SAME", Value: "same"}}
	conflicting := texts{"app.env": "OWN=file\nSAME=same\nFROM_IMAGE=file\nNEW=" + Canary + "\n"}
	inMemory := Basic("memory-emptydir")
	inMemory.Memory = true
	inMemory.KubeletMatters = true
	return []Case{
		inMemory,
		{
			Name: "short-form", Annotation: "config/app.env, config/sub/more.json,config/dir",
			Files: texts{
				"app.env":       "A=1\nexport PEM='" + Canary + "\n$x \"é\"'\nEMPTY=\nlog.level=warn\n",
				"sub/more.json": `{"A": 2, "odd name": "a=b"}`,
				"dir/D":         Canary + " #'\n",
			},
			Want: texts{"A": "2", "PEM": Canary + "\n$x \"é\"", "EMPTY": "", "log.level": "warn", "odd name": "a=b", "D": Canary + " #'", "FROM_IMAGE": "image"},
		},
		{
			Name: "several-keys",
			Annotation: "envFrom: [{prefix: APP_, fileRef: {volumeName: config, path: base.env, format: raw}}]\n" +
				"env: [" + key("DB_PASSWORD", "db.env", "PASSWORD", false) + ", " + key("APP_USER", "db.env", "USER", false) + "]",
			Files:  texts{"base.env": "USER=base\nRAW=$x #y\n", "db.env": "USER=db\nPASSWORD=" + Canary + "\nOTHER=1\n"},
			Want:   texts{"DB_PASSWORD": Canary, "APP_USER": "db", "APP_RAW": "$x #y"},
			Absent: []string{"OTHER", "PASSWORD", "RAW"},
		},
		{
			Name: "optional",
			Annotation: `{"envFrom": [{"fileRef": {"volumeName": "config", "path": "none.env", "optional": true}}], "env": [` +
				key("A", "empty.env", "A", true) + ", " + key("B", "app.env", "B", true) + "]}",
			Files:  texts{"empty.env": "", "app.env": "C=" + Canary},
			Absent: []string{"A", "B", "C"},
		},
		{
			Name: "like-a-secret", KubeletMatters: true,
			Annotation: "config/app.env", Files: conflicting, Env: append([]core.EnvVar{{Name: "URL", Value: "db://$(NEW)"}}, own...),
			Want: texts{"OWN": "pod", "SAME": "same", "FROM_IMAGE": "file", "NEW": Canary, "URL": "db://" + Canary},
		},
		{
			Name: "override", KubeletMatters: true,
			Annotation: WholeFile("precedence: file"), Files: conflicting, Env: own,
			Want: texts{"OWN": "file", "SAME": "same", "FROM_IMAGE": "file", "NEW": Canary},
		},
		{
			Name: "keep", Annotation: WholeFile("onConflict: keep"), Files: conflicting, Env: own,
			Want: texts{"OWN": "pod", "SAME": "same", "FROM_IMAGE": "image", "NEW": Canary},
		},
		{
			Name: "expand-variables", KubeletMatters: true,
			Annotation: WholeFile("expand: true"), Files: texts{"app.env": "A=" + Canary + "\nB='$(A)'\n"},
			Env:  []core.EnvVar{{Name: "URL", Value: "db://$(A)/$(B)/$(NONE)"}},
			Want: texts{"URL": "db://" + Canary + "/$(A)/$(NONE)", "B": "$(A)"},
		},
		{
			Name: "unannotated", KubeletMatters: true,
			Files: texts{"app.env": "A=" + Canary}, Env: own, Args: []string{"$(A)"},
			Want: texts{"OWN": "pod"}, Absent: []string{"A"}, WantArgs: []string{"$(A)"},
		},
	}
}

func refused() []Case {
	one := Basic("").Files
	whole := func(name, text, refusal string) Case {
		return Case{Name: name, Annotation: "config/app.env", Files: texts{"app.env": text}, Refusal: refusal}
	}
	return []Case{
		whole("empty-file", "", "envfile: FileEmpty: config/app.env: "),
		whole("newline", "\n", "envfile: FileEmpty: config/app.env: "),
		whole("comment", "# "+Canary+"\n", "envfile: FileEmpty: config/app.env: "),
		whole("empty-object", "{}\n", "envfile: FileEmpty: config/app.env: "),
		whole("sops", `{"A": "ENC[AES256_GCM,data:`+Canary+`,type:str]", "sops": {}}`, "never decrypted"),
		whole("printf", `{"A": "`+Canary+`:%!s(float64=5432)"}`, "printf error"),
		whole("quoted-mark", `export A='`+Canary+`:<no value>'`, "missing key"),
		whole("item", `{"Name": "A", "Value": "`+Canary+`"}`, "one item of an array"),
		whole("denied", "NVIDIA_VISIBLE_DEVICES="+Canary, "envfile: Denied: config/app.env:1: NVIDIA_VISIBLE_DEVICES"),
		{Name: "missing-file", Annotation: "config/none.env", Files: one, Refusal: "envfile: FileNotFound: config/none.env: "},
		{Name: "missing-key", Annotation: "env: [" + key("B", "app.env", "B", false) + "]", Files: one, Refusal: "envfile: KeyNotFound: config/app.env: no key B"},
		{
			Name: "malformed-file", KubeletMatters: true,
			Annotation: "env: [" + key("A", "app.env", "A", true) + "]", Files: texts{"app.env": "A=1\n\nB=" + Canary + "$" + Canary},
			Refusal: `envfile: ParseError: config/app.env:3:9: "$" would be expanded by a shell; single-quote the value or set format: raw`,
		},
		{
			Name: "conflict", Annotation: WholeFile("onConflict: fail"), Files: one, Env: []core.EnvVar{{Name: "A", Value: "pod"}},
			Refusal: "envfile: Conflict: config/app.env:1: ",
		},
		{Name: "unknown-field", Annotation: WholeFile("onconflict: keep"), Files: one, Refusal: `envfile: InvalidAnnotation: envfile.nri/app: line 2: unknown field "onconflict"`},
		{
			Name: "set-by-image-and-pod", KubeletMatters: true,
			Annotation: WholeFile("precedence: file"), Files: texts{"app.env": "FROM_IMAGE=" + Canary},
			Env: []core.EnvVar{{Name: "FROM_IMAGE", Value: "pod"}}, Refusal: "envfile: Unsupported: config/app.env:1: both the image and the pod set FROM_IMAGE",
		},
	}
}
