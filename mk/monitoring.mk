MONITORING := prometheus prometheus-alertmanager

# conda-forge has no Alertmanager, so these are Debian's packages. They are unpacked and not installed, and apt keeps
# its lists in the folder, so this needs no root and starts no service.
private-apt = apt-get -qq -o Dir::State::Lists="$(@D)/apt/lists" -o Dir::Cache="$(@D)/apt/cache"

$(REFIT_TOOLS)/monitoring/.fetched:
	@command -v apt-get >/dev/null || { echo "apt-get is needed to fetch $(MONITORING): or put them in $(@D)/bin, and touch $@" >&2; exit 1; }
	@echo "fetching $(MONITORING)"; rm -rf "$(@D)" && mkdir -p "$(@D)/apt/lists/partial" "$(@D)/apt/cache"
	@$(private-apt) update
	@cd "$(@D)/apt" && $(private-apt) download $(MONITORING)
	@for package in "$(@D)"/apt/*.deb; do dpkg -x "$$package" "$(@D)" || exit; done
	@rm -rf "$(@D)/apt" && ln -s usr/bin "$(@D)/bin" && touch "$@"
