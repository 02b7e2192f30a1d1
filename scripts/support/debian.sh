# Unpacks Debian packages of any suite into a folder, and installs nothing. Source this file.
# shellcheck shell=bash

lab=${SSAFL_LAB:-$PWD/target/lab}
mkdir -p "$lab"

# debian_apt SUITE ARGUMENTS: apt-get on this machine's mirror, as if no package were installed.
debian_apt() {
    local state=$lab/apt-$1 mirror
    local options=(
        -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=/dev/null"
        -o "Dir::State=$state" -o "Dir::State::status=/dev/null" -o "Dir::Cache=$state"
        -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
    )
    if [ ! -s "$state/pkgcache.bin" ]; then
        mkdir -p "$state/lists/partial" "$state/archives/partial"
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$state/sources.list"
        apt-get "${options[@]}" update
    fi
    apt-get "${options[@]}" "${@:2}"
}

# unpack SUITE FOLDER PACKAGES: the packages alone.
unpack() {
    local downloads deb
    downloads=$(mktemp -d)
    (cd "$downloads" && debian_apt "$1" download "${@:3}")
    mkdir -p "$2"
    for deb in "$downloads"/*.deb; do dpkg -x "$deb" "$2"; done
    rm -r "$downloads"
}

# unpack_with_dependencies SUITE FOLDER PACKAGES: with all that they need, down to the C library.
unpack_with_dependencies() {
    local needed
    mapfile -t needed < <(debian_apt "$1" --simulate --no-install-recommends install "${@:3}" | awk '$1 == "Inst" { print $2 }')
    unpack "$1" "$2" "${needed[@]}"
}
