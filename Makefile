# The sandbox's servers and the linter are fetched once, into a cache outside the checkout.
REFIT_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/refit
export REFIT_TOOLS

# The compiler, the linker and the linters spend about a third of their time collecting garbage otherwise.
export GOGC ?= 300

# Everything is built as a release is: static, with no paths of this machine, and with no tables for a debugger, which
# take long to compile and to link. Stack traces keep their names. One build cache then serves it all.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(GOFLAGS) -trimpath -gcflags=all=-dwarf=false)

KUBERNETES_VERSIONS := 1.33.4 1.34.3
# Runs of several minors begin on these.
EARLIER_VERSIONS := 1.31.4 1.32.3
TOOLS := etcd=3.4.16 kubernetes-client=1.34.3 temporalio-cli=1.7.0
MOTO := moto=5.1.22 flask flask-cors
HOSTS := openssh=10.5p1 bubblewrap=0.11.1
ALERTMANAGER := github.com/prometheus/alertmanager/cmd/alertmanager@v0.28.1
POSTGRESQL := postgresql=17
LINTERS := golangci-lint=2.12.2 docker-compose=5.5.1

# $(call fetch,FOLDER,PACKAGES). A folder counts as fetched only once the stamp in it is there.
fetch = @command -v micromamba >/dev/null || { echo "micromamba is needed to fetch $(2): see https://mamba.readthedocs.io" >&2; exit 1; }; \
	echo "fetching $(2)"; rm -rf "$(1)" && \
	micromamba create --quiet --yes --prefix "$(1)" --override-channels --channel conda-forge $(2) && touch "$(1)/.fetched"

.PHONY: build install dist demo test test-integration karpenter test-karpenter test-released test-race compile-race test-real bench histories reference lint tools integration-tools real-tools root

build:
	go build -ldflags=-s -o bin/refit ./cmd/refit
	go build -ldflags=-s -o bin/refit-worker ./cmd/refit-worker

PREFIX ?= $(HOME)/.local
install: build
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install bin/refit bin/refit-worker "$(DESTDIR)$(PREFIX)/bin"

DIST ?= dist
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	deploy/dist.sh "$(DIST)" "$(VERSION)" $(PLATFORMS)

demo: build tools
	go build -o bin/sandbox-machine ./test/sandbox/machine
	go build -o bin/refit-demo ./test/demo
	bin/refit-demo

test test-integration test-karpenter test-released: export REFIT_BUILT := yes

# The tests mostly wait on servers, so more of them run at once than there are cores.
test: build tools
	go test -count=1 -vet=off -parallel 4 -timeout 15m ./...

test-integration: build integration-tools
	go test -count=1 -vet=off -parallel 4 -timeout 30m -p 2 -tags integration ./test/integration/...

# Karpenter's controllers are built on other versions of Kubernetes's libraries, and so share nothing with the rest.
karpenter:
	go build -C test/karpenter -buildvcs=false -ldflags=-s -o ../../bin/karpenter .

test-karpenter: build tools karpenter
	go test -count=1 -vet=off -parallel 5 -timeout 30m -tags karpenter ./test/integration/karpenter

# The last release's programs leave runs open, and the present worker finishes them. It takes the repository's history.
RELEASED := 70bdaf6
test-released: build integration-tools bin/released/refit-worker
	go test -count=1 -vet=off -parallel 4 -timeout 15m -tags released ./test/released

bin/released/refit-worker:
	rm -rf bin/released && mkdir -p bin/released/.source && git archive $(RELEASED) | tar -x -C bin/released/.source
	cd bin/released/.source && go build -buildvcs=false -ldflags=-s -o ../refit ./starter && go build -buildvcs=false -ldflags=-s -o ../refit-worker ./worker
	rm -rf bin/released/.source

# The packages that do not link Temporal's server or AWS's SDK, which would take longer to build this way than all the rest.
# Of the drains, those that run side by side.
RACED := ./workflows ./activities ./internal/kube ./internal/engine/wait ./internal/transport/...
compile-race:
	CGO_ENABLED=1 go list -race -export -test $(RACED) ./internal/kube/drain >/dev/null

test-race: tools
	CGO_ENABLED=1 go test -race -count=1 -vet=off -parallel 4 -timeout 20m $(RACED)
	CGO_ENABLED=1 go test -race -count=1 -vet=off -parallel 4 -timeout 20m -run 'Together|Worker|Turn|Namesake|Hears' ./internal/kube/drain

# Real kubeadm clusters, one at a time, and other users than root. RUN picks tests, as in: make test-real RUN=Apt
RUN ?= .
test-real: root build real-tools
	go test -count=1 -vet=off -v -timeout 2h -tags real -p 1 -run '$(value RUN)' ./test/real ./internal/host/embedded

root:
	@[ "$$(id -u)" = 0 ] || { echo "these tests must run as root, because their hosts are containers" >&2; exit 1; }

# BENCH picks benchmarks, and BENCHFLAGS sets their sizes, as in: make bench BENCH=Scale BENCHFLAGS=-nodes=1000
BENCH ?= .
bench: build bin/released/refit-worker tools $(addprefix $(REFIT_TOOLS)/,tools/.fetched etcd/.fetched hosts/.fetched moto/.fetched postgresql/.fetched)
	go test -vet=off -tags bench -v -timeout 0 -run '^$$' -bench '$(value BENCH)' -benchtime 1x ./test/bench -args $(BENCHFLAGS)

$(REFIT_TOOLS)/etcd/.fetched:
	go build -C test/sandbox/etcd -ldflags=-s -o "$(@D)/bin/etcd" go.etcd.io/etcd/server/v3 && touch "$@"

$(REFIT_TOOLS)/etcd/bin/etcdutl:
	go build -C test/sandbox/etcd -ldflags=-s -o "$@" go.etcd.io/etcd/etcdutl/v3

# Records the histories of a new revision, for the replay tests.
histories: build tools $(addprefix $(REFIT_TOOLS)/,moto/.fetched monitoring/.fetched)
	rm -rf test/histories/testdata
	go test -count=1 -vet=off -tags record ./test/histories

# Writes the manual's pages of flags and config keys, and the config's schema, from the code.
reference:
	go test -count=1 -vet=off ./starter ./worker ./internal/host/config -run 'TheReference|TheSchemaIs' -update

lint: $(REFIT_TOOLS)/linters/.fetched
	go vet -tags integration,karpenter,real,released,record,bench ./...
	go tool workflowcheck -test=false ./workflows
	$(REFIT_TOOLS)/linters/bin/golangci-lint run
	for module in capi karpenter; do (cd test/$$module && go vet ./... && $(REFIT_TOOLS)/linters/bin/golangci-lint run) || exit; done
	$(REFIT_TOOLS)/linters/bin/docker-compose config --quiet

tools: $(KUBERNETES_VERSIONS:%=$(REFIT_TOOLS)/kubernetes-%/.fetched) $(REFIT_TOOLS)/tools/bin/etcd

integration-tools: tools $(addprefix $(REFIT_TOOLS)/,kubernetes-1.32.3/.fetched tools/.fetched moto/.fetched hosts/.fetched monitoring/.fetched)

real-tools: $(foreach kind,kubectl kubernetes,$(patsubst %,$(REFIT_TOOLS)/$(kind)-%/.fetched,$(EARLIER_VERSIONS) $(KUBERNETES_VERSIONS))) \
	$(addprefix $(REFIT_TOOLS)/etcd/,.fetched bin/etcdutl)

ifneq ($(shell command -v micromamba),)
$(REFIT_TOOLS)/kubernetes-%/.fetched:
	$(call fetch,$(@D),kubernetes-server=$*)

$(REFIT_TOOLS)/tools/bin/etcd: | $(REFIT_TOOLS)/tools/.fetched
else
$(REFIT_TOOLS)/kubernetes-%/.fetched:
	@echo "building Kubernetes $* from its Go modules, once; with micromamba it would be fetched in seconds"
	@test/sandbox/build-kubernetes.sh $* "$(@D)" && touch "$@"

$(REFIT_TOOLS)/tools/bin/etcd:
	go build -C test/sandbox/etcd -ldflags=-s -o "$@" go.etcd.io/etcd/server/v3
endif

$(REFIT_TOOLS)/tools/.fetched:
	$(call fetch,$(@D),$(TOOLS))

$(REFIT_TOOLS)/kubectl-%/.fetched:
	$(call fetch,$(@D),kubernetes-client=$*)

$(REFIT_TOOLS)/hosts/.fetched:
	$(call fetch,$(@D),$(HOSTS))

$(REFIT_TOOLS)/linters/.fetched:
	$(call fetch,$(@D),$(LINTERS))

$(REFIT_TOOLS)/postgresql/.fetched:
	$(call fetch,$(@D),$(POSTGRESQL))

$(REFIT_TOOLS)/moto/.fetched:
	$(call fetch,$(@D),$(MOTO))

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
