// Package docs checks the Markdown files of the repository.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors names a page's headings as GitHub does.
func anchors(page string) []string {
	var names []string
	seen := map[string]int{}
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		title := strings.ToLower(link.ReplaceAllString(found[1], ""))
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		repeats := seen[name]
		seen[name]++
		if repeats > 0 {
			name = fmt.Sprintf("%s-%d", name, repeats)
		}
		names = append(names, name)
	}
	return names
}

func resolves(tree fs.FS, from, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	to := from
	if file != "" {
		to = path.Join(path.Dir(from), file)
	}
	if anchor == "" {
		_, err := fs.Stat(tree, to)
		return err == nil
	}
	page, err := fs.ReadFile(tree, to)
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

func brokenLinks(t *testing.T, tree fs.FS) []string {
	var broken []string
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (name == ".git" || name == ".tools") {
			return fs.SkipDir
		}
		if path.Ext(name) != ".md" {
			return nil
		}
		page, err := fs.ReadFile(tree, name)
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(string(page), ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			relative := !strings.Contains(found[1], ":")
			if relative && !resolves(tree, name, found[1]) {
				broken = append(broken, name+": "+found[1])
			}
		}
		return err
	}))
	return broken
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	require.Empty(t, brokenLinks(t, os.DirFS("../..")))
}

func TestAMissingFileOrHeadingIsNoticed(t *testing.T) {
	tree := fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#1-its-flag) [b](docs/b.md) [c](docs/a.md#comment) `[d](d)` [e](https://example.com)")},
		"docs/a.md": {Data: []byte("## 1. It's `flag`\n```sh\n# comment\n```\n[up](../README.md) [here](#1-its-flag) [gone](#gone)")},
	}
	require.Equal(t, []string{"README.md: docs/b.md", "README.md: docs/a.md#comment", "docs/a.md: #gone"}, brokenLinks(t, tree))
}
