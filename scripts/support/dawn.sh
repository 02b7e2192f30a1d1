# Dawn's npm package, which holds Tint and Microsoft's FXC. Source this file after debian.sh.
# shellcheck shell=bash disable=SC2154

dawn=$lab/dawn/node_modules/webgpu
[ -d "$dawn" ] || npm install --silent --ignore-scripts --prefix "$lab/dawn" webgpu
