# The builds that the tests cannot do: linking for Android, which needs a real NDK's sysroot, and the
# Gradle module and the example app, which need the SDK. These jobs have never run.
name: Android build
on: [push, pull_request]
permissions:
  contents: read

jobs:
  android:
    runs-on: ubuntu-latest # its image has the NDK, and sets ANDROID_NDK_HOME
    strategy:
      matrix:
        target: [android-arm64, android-x86_64]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Build with Zig and the NDK's sysroot
        shell: bash
        run: |
          runner=$(vlmhost build --target ${{ matrix.target }})
          cp "$runner" vknn_vlm
      - name: Show the compiler's output
        if: failure()
        run: tail -n 200 ~/.cache/vlmhost/builds/*/build.log
      - name: Check for Vulkan, a PIE that needs only bionic, and 16 KB pages
        shell: bash
        run: |
          grep -q vkGetInstanceProcAddr vknn_vlm
          readelf -W --file-header --program-headers --dynamic vknn_vlm >elf.txt
          grep -q 'Type: *DYN' elf.txt
          grep -q /system/bin/linker64 elf.txt
          test "$(grep NEEDED elf.txt | grep -cvE '\[lib(c|m|dl)\.so\]')" = 0
          test "$(awk '$1 == "LOAD" {print $NF}' elf.txt | sort -u)" = 0x4000
      - uses: actions/upload-artifact@v4
        with:
          name: vknn_vlm-${{ matrix.target }}
          path: vknn_vlm

  app:
    runs-on: ubuntu-latest # its image has the SDK too
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: "8.11.1"
      - run: pip install .
      - run: vlmhost convert smolvlm2-256m --out android/example/src/main/assets/model.gguf
      - name: Build the module and the example
        run: gradle --project-dir android :vlmhost:assembleRelease :example:assembleDebug
      - name: Check that each library is under 4 MB, and has 16 KB pages
        shell: bash
        run: |
          for library in android/vlmhost/build/native/{arm64-v8a,x86_64}/libvknn_vlm.so; do
              test "$(stat -c %s "$library")" -lt 4000000
              test "$(readelf -Wl "$library" | awk '$1 == "LOAD" {print $NF}' | sort -u)" = 0x4000
          done
      - uses: actions/upload-artifact@v4
        with:
          name: vlmhost-aar
          path: android/vlmhost/build/outputs/aar/
