package safetext

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// formula is the start of a cell that a spreadsheet would compute, or turn into a number.
var formula = regexp.MustCompile(`^\s*[=+\-@＝＋－＠]|^[\d.]+([eE]\d+)?$`)

// WriteCSV keeps every cell text. A semicolon counts, since some spreadsheets split there.
func WriteCSV(out io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			parts := strings.Split(Line(cell), ";")
			for j, part := range parts {
				if formula.MatchString(strings.TrimLeft(part, `"`)) {
					parts[j] = "'" + part
				}
			}
			row[i] = strings.Join(parts, ";")
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
