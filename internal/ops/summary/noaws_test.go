package summary_test

import _ "github.com/lastrites/lastrites/internal/testenv/noaws"
