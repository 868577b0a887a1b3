# Every target builds for the PostgreSQL that PG_CONFIG names: by default, the pg_config on PATH.
export PG_CONFIG DESTDIR ORDERS

.PHONY: all install package dist demo psql sql test soak test-cluster test-upgrade test-package bench freeze check lint
.NOTPARALLEL:

# A release build, ready for `sudo make install`.
all:
	@scripts/build.sh release

install:
	@scripts/install.sh

# A Debian package and a tarball, in target/packages.
package:
	@scripts/package.sh

# The last commit's source as an archive for PGXN, in target/packages.
dist:
	@scripts/dist.sh

# A small shop's checkout, on a private server.
demo:
	@scripts/with-server.sh debug psql --no-psqlrc --pset=pager=off --file=examples/demo.sql

# psql on a private server that is gone when psql ends.
psql:
	@scripts/with-server.sh debug scripts/psql.sh

# Runs FILE on a private server.
sql:
	@scripts/with-server.sh debug scripts/psql.sh --file='$(or $(FILE),$(error usage: make sql FILE=script.sql))'

# Every test, or ONLY='<a folder of pgrx-tests/tests, or "unit"> [filter]'.
test:
	@scripts/test.sh $(ONLY)

# The seeded crowds, lives, models and crashes, TIMES (10) times as long as in `test`, on a release build.
soak:
	@LOYALTY_SOAK=$(or $(TIMES),10) scripts/with-server.sh release cargo test --package loyalty-tests --no-fail-fast \
		--test orders --test campaigns --test pricing --test operations -- stress:: lives:: model:: crash::

# The tests that apply to Citus, on a coordinator and two workers. ONLY is as for `test`, and also takes "cluster".
test-cluster:
	@scripts/test-cluster.sh $(ONLY)

# Upgrades a live shop from the real 0.1.0, which is built from the git history. ONLY takes a filter.
# ORDERS=1000000 only times the update of that many orders.
test-upgrade:
	@scripts/test-upgrade.sh $(if $(ORDERS),--nocapture large::,$(ONLY))

# Packages a fresh clone, installs each package into a scratch folder, and runs the demo on it.
test-package:
	@scripts/test-package.sh

# Every benchmark, or ONLY='<a suite named in bench/src/main.rs>...', on a release build.
bench:
	@scripts/with-server.sh release cargo run --profile driver --package loyalty-bench -- $(ONLY)

# Records the public SQL surface, and this version's install script and sample dump, for later versions to match.
freeze:
	@FREEZE=1 scripts/test.sh release surface::the_surface upgrade::

# Type-checks the extension.
check:
	@scripts/cargo.sh check

# Formats, lints and types of every language, or ONLY='<rust, shell, python or node>...'.
lint:
	@scripts/lint.sh $(ONLY)
