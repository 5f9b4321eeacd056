#!/usr/bin/env bash
# Usage: archive_test.sh ARCHIVE [NVCC]
# Uses the archive as someone without Bazel would, with the machine's own g++ and CMake.
set -euo pipefail

work=$TEST_TMPDIR
loden=$work/moved/loden
mkdir "$work/moved"
tar -xzf "$1" -C "$work/moved"
cp -rL tools/examples "$work/examples"
nvcc=${2:-}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

echo "== Every binary finds what it needs in the archive, or among the host's libraries"
for binary in "$loden"/lib/*.so "$loden"/lib/loden/*/* "$loden"/bin/*; do
  ! readelf -d "$binary" | grep -E 'PATH.*(\[|:)/' || fail "$binary has an absolute run path"
  for soname in $(readelf -d "$binary" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p'); do
    grep -qxF "$soname" "$loden/share/loden/host-libraries.txt" ||
      [[ $(ldd "$binary") == *"$soname => $loden/"* ]] || fail "$binary does not find $soname"
  done
done
for library in "$loden"/lib/*.so*; do
  [[ ${library##*/} == libloden* ]] || fail "$library could shadow a library of the host"
done
for folder in "$loden"/lib/loden/* "$loden"/include/loden/third_party/*; do
  [[ -d $loden/share/loden/licenses/${folder##*/} ]] || fail "$folder has no licence"
done

size=$(stat -c %s "$loden/lib/libloden.so")
echo "== libloden.so has $size bytes"
((size < 3000000)) || fail "libloden.so is not under 3 MB"

echo "== The tool"
info=$("$loden/bin/loden" info)
[[ $info == *sequence_pool* ]] || fail "loden info printed: $info"

echo "== pkg-config"
read -ra flags < <(PKG_CONFIG_PATH=$loden/lib/pkgconfig pkg-config --cflags --libs loden-{kernels,dlpack})
g++ -std=c++23 -Wl,--as-needed tests/package/host.cc "${flags[@]}" -o "$work/host"
[[ $("$work/host") == "rank 1, sequence_pool" ]] || fail "the host printed something else"

# Usage: build SOURCE_FOLDER BUILD_FOLDER [CMAKE_FLAG...]
build() {
  cmake -S "$1" -B "$2" -DCMAKE_PREFIX_PATH="$loden" "${@:3}"
  cmake --build "$2"
}

echo "== The example operator"
build "$work/examples/operator" "$work/operator" ${nvcc:+"-DCMAKE_CUDA_COMPILER=$nvcc"} \
  ${nvcc:+"-DCMAKE_CUDA_ARCHITECTURES=90"}
ctest --test-dir "$work/operator" --output-on-failure --no-tests=error
if [[ -n $nvcc ]]; then
  [[ $(readelf -SW "$work/operator/libacme_cuda.so") == *.nv_fatbin* ]] || fail "no device code"
else
  echo "SKIPPED: libacme_cuda.so, since there is no CUDA toolkit"
fi

echo "== search"
# It needs ICU, which the machine may lack. Nothing else of the pinned environment may be in reach.
mkdir -p "$work"/icu/{include,lib}
ln -s "$LODEN_PREFIX/include/unicode" "$work/icu/include"
ln -s "$LODEN_PREFIX"/lib/libicu{uc,data}.so* "$work/icu/lib"
build "$work/examples" "$work/search" -DICU_ROOT="$work/icu"
for place in cpu sim:0; do
  found=$("$work/search/search" --place=$place --top=1 --query="Streams run their work in order." \
    tests/package/paragraphs.txt)
  [[ $found == *paragraphs.txt:3* ]] || fail "search on $place printed: $found"
done
