name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    # Ubuntu's Chromium is a snap, so the script runs on Debian.
    container:
      image: node:22-bookworm
      options: --init
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: git config --global --add safe.directory '*'
      - run: .ci/run

  android:
    name: Android API ${{ matrix.api-level }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Android 11, 13 and 15: without key combinations, with them, and with the stylus tutorial.
        api-level: [30, 33, 35]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - name: Fetch an app to install
        working-directory: ${{ runner.temp }}
        run: |
          tar -xzf "$(npm pack --silent android-apidemos@5.0.0)"
          cp package/apks/ApiDemos-debug.apk app.apk
      - name: Let the emulator use KVM
        run: sudo chmod 666 /dev/kvm
      - name: Run the conformance suite
        uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api-level }}
          target: google_apis
          arch: x86_64
          profile: pixel_6
          disable-animations: false
          # Each line runs by itself. The report comes first, so that it exists when the suite fails.
          script: |
            node dist/cli/main.js doctor --device emulator-5554 --report report.json || true
            npm run test:device -- emulator-5554 --transports helper,shell,uiautomator2 --apk "$RUNNER_TEMP/app.apk"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: report-api-${{ matrix.api-level }}
          path: report.json
