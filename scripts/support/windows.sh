# Builds ssafl for Windows on Debian, and runs it under Wine, whose Direct3D 12 goes to lavapipe.
# Source this file. It needs micromamba, npm and Debian's llvm, xvfb and xauth.
# shellcheck shell=bash

. scripts/support/debian.sh
. scripts/support/dawn.sh

wine_root=$lab/wine-root
wine_libraries=$wine_root/usr/lib/x86_64-linux-gnu
mingw=$lab/mingw/usr
windows=$lab/windows

on_wine() {
    WINEPREFIX=$lab/wine-prefix WINEDEBUG=${WINEDEBUG:--all} WINE_D3D_CONFIG=renderer=vulkan \
        WINESERVER=$wine_root/usr/lib/wine/wineserver64 WINELOADER=$wine_root/usr/lib/wine/wine64 \
        WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=;d3dcompiler_47=n" \
        VK_DRIVER_FILES=$(echo "$wine_root"/usr/share/vulkan/icd.d/lvp_icd*.json) \
        VK_LOADER_LAYERS_DISABLE='~implicit~' XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$lab} WGPU_BACKEND=dx12 \
        xvfb-run -a env LD_LIBRARY_PATH="$wine_libraries" "$wine_root/usr/lib/wine/wine64" "$@"
}

set_up_wine() {
    [ -e "$lab/wine-prefix/system.reg" ] && return
    unpack_with_dependencies trixie "$wine_root" mesa-vulkan-drivers libvulkan1 libunwind8 libxext6 libfreetype6
    unpack trixie "$wine_root" wine wine64 libwine libz-mingw-w64
    unpack trixie "$wine_root" patchelf
    local loader=$wine_libraries/ld-linux-x86-64.so.2 program
    # These programs start each other, so each must find the newer C library by itself.
    for program in wine64 wineserver64; do
        "$loader" --library-path "$wine_libraries" "$wine_root/usr/bin/patchelf" --set-interpreter "$loader" \
            --force-rpath --set-rpath "$wine_libraries" "$wine_root/usr/lib/wine/$program"
    done
    # Wine looks for these beside itself, where Debian's installed links would lead.
    ln -sf wineserver64 "$wine_root/usr/lib/wine/wineserver"
    ln -sfn . "$wine_root/usr/share/wine/wine"
    install -D -t "$lab/wine-prefix/drive_c/windows/system32" "$wine_root/usr/x86_64-w64-mingw32/lib/zlib1.dll"
    on_wine wineboot --init >"$lab/wineboot.log" 2>&1
}

# Rust's library for MSVC, with MinGW's import libraries in place of Microsoft's.
set_up_toolchain() {
    [ -e "$lab/link/ready" ] && return
    unpack "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$lab/mingw" \
        mingw-w64-common mingw-w64-x86-64-dev gcc-mingw-w64-x86-64-win32 binutils-mingw-w64-x86-64
    micromamba create --yes --quiet --no-deps -c conda-forge -p "$lab/rust" \
        "rust-std-x86_64-pc-windows-msvc=$(rustc --version | cut -d' ' -f2)"
    mkdir -p "$lab/link"
    (
        cd "$lab/link"
        for archive in "$mingw"/x86_64-w64-mingw32/lib/lib*.a "$mingw"/lib/gcc/*/*-win32/libgcc.a; do
            name=$(basename "$archive" .a)
            ln -sf "$archive" "${name#lib}.lib"
        done
        printf '#!/bin/sh\nexec "%s" -B"%s" "$@"\n' "$mingw/bin/x86_64-w64-mingw32-gcc-win32" "$mingw/x86_64-w64-mingw32/bin" >cc
        chmod +x cc
        # The symbols that Microsoft's C runtime has and MinGW's lacks.
        ./cc -c -x assembler -o runtime.o - <<'ASSEMBLY'
.globl __chkstk, _fltused, "??_7type_info@@6B@"
__chkstk: jmp ___chkstk_ms
.data
_fltused: "??_7type_info@@6B@": .quad 0
ASSEMBLY
        printf 'LIBRARY msvcrt.dll\nEXPORTS\n__CxxFrameHandler3\n' >unwind.def
        llvm-dlltool -m i386:x86-64 -d unwind.def -l unwind.lib
        echo '!<arch>' >legacy_stdio_definitions.lib
        touch ready
    )
}

windows_flags() {
    local flags=(--sysroot "$lab/rust" -Cpanic=abort "-Lnative=$lab/link") argument
    flags+=("-Clinker=$(rustc --print target-libdir)/../bin/rust-lld")
    for argument in -lldmingw "$mingw/x86_64-w64-mingw32/lib/crt2.o" "$lab/link/runtime.o" \
        {mingw32,mingwex,gcc,msvcrt,unwind}.lib /alternatename:__image_base__=__ImageBase /stack:8388608; do
        flags+=("-Clink-arg=$argument")
    done
    echo "${flags[*]}"
}

# Makes $windows/ssafl.exe, beside Microsoft's FXC. Optimising would triple the time of the build.
build_for_windows() {
    set_up_toolchain
    CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS=$(windows_flags) \
        CC_x86_64_pc_windows_msvc=$lab/link/cc AR_x86_64_pc_windows_msvc=llvm-lib \
        CARGO_PROFILE_DEV_DEBUG=0 CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_PANIC=abort \
        cargo build --locked --target x86_64-pc-windows-msvc --target-dir "$lab/target" \
        --config profile.dev.package.naga.opt-level=1 --no-default-features --features cli --bin ssafl
    install -D -t "$windows" "$lab/target/x86_64-pc-windows-msvc/debug/ssafl.exe" "$dawn/dist/win32-x64/d3dcompiler_47.dll"
}
