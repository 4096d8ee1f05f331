package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/cmd/internal/metrics"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
)

func exitSurface() (lines []string) {
	for cause, err := range map[string]error{
		"success": nil, "any other failure": errors.New(""), "wrong usage": exit.Usagef(""), "no database": store.ErrNoDatabase, "no access": store.ErrAccess,
		"rejected key": schema.ErrKeyRejected, "another log": reconcile.ErrOtherLog, "unknown --after": reconcile.ErrUnknownAfter,
		"storage": store.ErrStorage, "needs a person": exit.Attentionf(""), "not accepted": exit.Unacceptedf(""),
	} {
		lines = append(lines, fmt.Sprintf("exit %d %s", exit.Code(err), cause))
	}
	return lines
}

var routePattern = regexp.MustCompile(`mux\.Handle(?:Func)?\(([^,]+),`)

// plumbingRoutes are not in the manual: the catch-alls, and the web page's own files.
var plumbingRoutes = []string{"/", "GET /", "GET /static/{file}"}

func routeSurface(t *testing.T) (lines []string) {
	for _, pattern := range []string{"*.go", "../internal/*/*.go"} {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, name := range names {
			source, err := os.ReadFile(name)
			require.NoError(t, err)
			for _, match := range routePattern.FindAllStringSubmatch(string(source), -1) {
				if route := strings.ReplaceAll(match[1], `"`, ""); !strings.HasSuffix(name, "_test.go") && !slices.Contains(plumbingRoutes, route) {
					lines = append(lines, "route "+route)
				}
			}
		}
	}
	return lines
}

var series, labelValue = regexp.MustCompile(`(?m)^catchup_\S+`), regexp.MustCompile(`="[^"]*"`)

// metricSurface lists each metric with the names of its labels.
func metricSurface(t *testing.T) (lines []string) {
	live := metrics.NewLive(func(context.Context) ([]health.Health, error) {
		return []health.Health{{Synced: true, Destinations: []query.Destination{{}}, Audits: []query.Audit{{}}}}, nil
	})
	live.Observer("watcher")
	answer := httptest.NewRecorder()
	live.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, name := range series.FindAllString(answer.Body.String(), -1) {
		lines = append(lines, "metric "+labelValue.ReplaceAllString(name, ""))
	}
	return lines
}
