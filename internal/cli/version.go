package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker for a release, which is not built from a tagged module.
var version string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() versionInfo {
	info := versionInfo{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		info.Version = build.Main.Version
	}
	info.Version = cmp.Or(version, info.Version)
	return info
}

func (v versionInfo) String() string {
	return fmt.Sprint("lastrites ", v.Version, " ", v.Go, " ", v.Platform)
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	a.addFormatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		info := buildVersion()
		return a.print(info, func() error {
			_, err := fmt.Fprintln(a.Out, info)
			return err
		})
	}
	return cmd
}
