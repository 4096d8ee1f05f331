package sqlite

import (
	"sync"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	pageSize = 16 << 10
	// pageSlot has room for a page and SQLite's header for it.
	pageSlot = pageSize + 320
	// cachedPages is a little over what the writer may keep.
	cachedPages = 420
)

// reservePageCache gives SQLite one block of memory for the cached pages of all its connections.
// From the driver's allocator each page would take several times its size. Once the process has used SQLite it is too late, which only costs memory.
var reservePageCache = sync.OnceFunc(func() {
	tls := libc.NewTLS()
	defer tls.Close()
	block := libc.Xmalloc(tls, pageSlot*cachedPages)
	args := libc.NewVaList(block, int32(pageSlot), int32(cachedPages))
	defer libc.Xfree(tls, args)
	if block == 0 || sqlite3.Xsqlite3_config(tls, sqlite3.SQLITE_CONFIG_PAGECACHE, args) != sqlite3.SQLITE_OK {
		libc.Xfree(tls, block)
	}
})
