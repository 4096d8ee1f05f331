package schema

import "embed"

// Format is that of the databases which this release writes. It is the number of migrations that they have run.
const Format = 3

//go:embed migrations
var migrations embed.FS

// Migrations returns the scripts that build a database of the engine "sqlite" or "postgres", in order.
func Migrations(engine string) (scripts []string) {
	files, _ := migrations.ReadDir("migrations/" + engine) // what is embedded can always be read
	for _, file := range files {
		script, _ := migrations.ReadFile("migrations/" + engine + "/" + file.Name())
		scripts = append(scripts, string(script))
	}
	return scripts
}
