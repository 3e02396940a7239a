#!/usr/bin/env bash
# Build MicroPython for the Pico from Debian trixie's source packages: build-image.sh OUTPUT.uf2
# The machine's own apt state is left alone, and nothing is installed.
set -euo pipefail

output=$(realpath -m "$1")
for tool in apt-get arm-none-eabi-gcc cmake ninja; do
    command -v "$tool" >/dev/null || {
        echo "$tool is missing: see docs/boards.md, or pass the official RPI_PICO .uf2" >&2
        exit 2
    }
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fetch_sources() {
    local mirror key=/usr/share/keyrings/debian-archive-keyring.gpg
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    mkdir -p apt/lists/partial apt/cache/archives/partial apt/parts
    for kind in deb deb-src; do
        echo "$kind [signed-by=$key] ${mirror:?set DEBIAN_MIRROR to a Debian mirror} trixie main"
    done >apt/sources.list
    cat >apt/config <<END
Dir::Etc::sourcelist "$work/apt/sources.list";
Dir::Etc::sourceparts "$work/apt/parts";
Dir::State::lists "$work/apt/lists";
Dir::Cache "$work/apt/cache";
APT::Sandbox::User "$(id -un)";
END
    apt-get -qq -c apt/config update
    apt-get -qq -c apt/config source --download-only micropython
    apt-get -qq -c apt/config download pico-sdk-source tinyusb-source

    mkdir micropython
    tar -xf micropython_*.orig.tar.xz -C micropython --strip-components=1
    for library in pico-sdk tinyusb; do
        dpkg-deb --extract "$library"-source_*.deb unpacked
        rm -rf "micropython/lib/$library"
        mv "unpacked/usr/src/$library" micropython/lib/
    done
}

adapt_to_debian() {
    # Debian ships neither mbedtls nor micropython-lib in this package, and the firmware needs neither.
    sed -i -E '/MICROPY_SSL_MBEDTLS ON|mbedtls_port\.c|micropy_lib_mbedtls/d' CMakeLists.txt
    sed -i -E '/define MICROPY_(SSL_MBEDTLS|PY_HASHLIB_SHA1|PY_CRYPTOLIB) /s/\(1\)/(0)/' mpconfigport.h
    sed -i '/^require(/d' boards/manifest.py
    touch ../../lib/micropython-lib/README.md
    # Linking as C does without the large libstdc++ package.
    cat >>CMakeLists.txt <<END
set_target_properties(firmware PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(firmware m)
END
    # The linker script moves the interpreter into RAM by object name, which here ends in .o.
    sed -i 's/\.c\.obj/.c.o*/g' memmap_mp_rp2040.ld
}

fetch_sources
cd micropython/ports/rp2
adapt_to_debian
{
    make -C ../../mpy-cross -j"$(nproc)" &&
        cmake -S . -B build -G Ninja -DMICROPY_BOARD=RPI_PICO -DPICO_NO_PICOTOOL=1 &&
        cmake --build build
} >build.log 2>&1 || { tail -n 30 build.log >&2; exit 1; }

python3 ../../tools/uf2conv.py --convert --base 0x10000000 --family 0xe48bff56 \
    --output pico.uf2 build/firmware.bin >/dev/null
install -D -m 644 pico.uf2 "$output"
echo "Built $output"
