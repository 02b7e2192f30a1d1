# Source this file after debian.sh.
# shellcheck shell=bash disable=SC2154

# dump_every_shader FOLDER: those of the self-test and of both backbones, in each family and
# precision. SSAFL names a binary to use in place of a new build.
dump_every_shader() {
    local ssafl=${SSAFL:-target/release/ssafl} family precision backbone
    [ -n "${SSAFL:-}" ] || cargo build --release --locked
    rm -rf "$1"
    for family in gpu software; do
        for precision in f32 f16; do
            local flags=(--dump "$1" --kernel-family "$family" --precision "$precision")
            "$ssafl" selftest "${flags[@]}"
            for backbone in small large; do
                "$ssafl" bench model --pretraining --backbone "$backbone" "${flags[@]}"
            done
        done
    done 2> >(grep -v -e '^device: ' -e XDG_RUNTIME_DIR >&2)
}
