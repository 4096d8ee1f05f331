package schema

import _ "embed"

//go:embed migrations/sqlite/0001_initial.sql
var sqliteInitial string

//go:embed migrations/postgres/0001_initial.sql
var postgresInitial string

// SQLiteMigrations returns the scripts that build the database, in order.
// A database's version is the number of them that it has run.
func SQLiteMigrations() []string {
	return []string{sqliteInitial}
}

// PostgresMigrations is [SQLiteMigrations] for PostgreSQL. The two lists are always equally long.
func PostgresMigrations() []string {
	return []string{postgresInitial}
}
