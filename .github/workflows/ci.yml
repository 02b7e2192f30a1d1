name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
        env:
          # Ubuntu's AppArmor rules let only the installed Chrome start its sandbox.
          CHROME: google-chrome

  kernels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, backend: vulkan }
          - { os: ubuntu-24.04, backend: gl }
          - { os: macos-15, backend: metal }
          - { os: windows-2025, backend: dx12 }
    runs-on: ${{ matrix.os }}
    env:
      WGPU_BACKEND: ${{ matrix.backend }}
      # On GL all devices share one context, and wgpu panics where it waits long for that.
      RUST_TEST_THREADS: 1
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libvulkan1 mesa-vulkan-drivers libegl1 libgl1-mesa-dri
      # GL has no f16, and nor has DX12 with the compiler that Windows ships.
      - run: cargo test --release --locked --no-default-features --test kernels -- --skip f16
      - if: matrix.backend == 'vulkan' || matrix.backend == 'metal'
        run: cargo test --release --locked --no-default-features --test kernels -- f16

  binaries:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo install --locked --path . --root dist
      - uses: actions/upload-artifact@v4
        with:
          name: ssafl-${{ runner.os }}-${{ runner.arch }}
          path: dist/bin/
