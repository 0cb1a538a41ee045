package rescue

import _ "github.com/lastrites/lastrites/internal/testenv/noaws"
