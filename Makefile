.PHONY: demo build quick test lint package test-package soak guards fuzz bench live

demo: ## An audit, its fixes and a story on the embedded cloud. Compiles no SDK.
	cargo run --locked --package netmend --no-default-features -- demo

build:
	cargo build --locked

quick: ## The fast tests that need no SDK.
	cargo test --locked --no-default-features --package netmend --package netmend-core \
		--package netmend-engine --package netmend-embedded --package netmend-simulation

test: ## Every test. Installs the test peers on first use.
	scripts/test

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --package netmend-simulation --features sabotage -- -D warnings
	scripts/fuzz lint
	scripts/lint

package: ## The two function zips and the CLI archive, in dist/.
	scripts/package

test-package: package ## Run what `make package` built.
	scripts/test-package

soak: ## The simulation, over 100,000 seeds.
	scripts/soak

guards: ## Disable each safety guard in turn and see the simulation catch it.
	scripts/guards

fuzz: ## Fuzz the parsers. ARGS=600 gives each ten minutes.
	scripts/fuzz $(ARGS)

bench: ## Release benchmarks, beside Cloud Custodian.
	scripts/bench

live: ## Try netmend in a real account, which costs money. ARGS=--help says how.
	scripts/live $(ARGS)
