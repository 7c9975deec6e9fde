ALERTMANAGER := github.com/prometheus/alertmanager/cmd/alertmanager@v0.28.1

# Prometheus and promtool are Debian's. The package is unpacked and not installed, and apt keeps its lists in the folder,
# so this needs no root and starts no service. Alertmanager is built, since conda-forge has none, and Debian's reads its
# templates from /usr/share.
private-apt = apt-get -qq -o Dir::State::Lists="$(@D)/apt/lists" -o Dir::Cache="$(@D)/apt/cache"

$(REFIT_TOOLS)/monitoring/.fetched:
	@command -v apt-get >/dev/null || { echo "apt-get is needed; or put prometheus, promtool and alertmanager in $(@D)/bin, and touch $@" >&2; exit 1; }
	@echo "fetching prometheus and alertmanager"; rm -rf "$(@D)" && mkdir -p "$(@D)/apt/lists/partial" "$(@D)/apt/cache"
	@cd "$(@D)/apt" && $(private-apt) update && $(private-apt) download prometheus && dpkg -x prometheus_*.deb "$(@D)"
	@rm -rf "$(@D)/apt" && ln -s usr/bin "$(@D)/bin"
	@GOBIN="$(@D)/bin" go install -ldflags=-s $(ALERTMANAGER) && touch "$@"
