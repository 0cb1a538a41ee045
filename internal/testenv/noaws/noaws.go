// Package noaws keeps tests from AWS. Importing it takes the user's own
// credentials and endpoints out of the environment, and the metadata service out of the SDK's reach.
package noaws

import (
	"os"
	"strings"
)

// nowhere is on loopback, at a port where nothing can listen.
const nowhere = "http://127.0.0.1:0"

// Environment is for a child process that does not inherit this one's.
func Environment() []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + nowhere,
		"AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

func init() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for _, variable := range Environment() {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
}
