# shellcheck shell=bash
# Shared by the scripts beside it, which run from the project's root.

# Installs the Debian packages that are absent, if that needs no password. Otherwise it only names them, since they
# may come from modules instead.
install_missing() {
  command -v apt-get > /dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! sudo -n true 2> /dev/null; then
      echo "Not installed, so looking elsewhere for them. If that fails: sudo apt-get install ${missing[*]}" >&2
      return 0
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" > /dev/null
}

library_packages=(g++ cmake ninja-build libhdf5-dev libopenblas-dev libeigen3-dev libhwy-dev libboost-dev
  libboost-math-dev libfmt-dev libutf8proc-dev nlohmann-json3-dev zlib1g-dev libarchive-dev libsuitesparse-dev
  libstemmer-dev)

# Installs what every build needs, and any further packages, unless the conda environment has them.
install_libraries() {
  [[ ${CONDA_DEFAULT_ENV:-} == lgm ]] || install_missing "${library_packages[@]}" "$@"
}

# One job a core, but at most one for each free gigabyte, and at most 16 on what may be a shared login node.
parallel_jobs() {
  awk -v cores="$(nproc)" '/MemAvailable/ { n = int($2 / 1e6); if (n > cores) n = cores; if (n > 16) n = 16; print (n < 1 ? 1 : n) }' /proc/meminfo
}

# Installs a requirements file into build/venv.
install_python() {
  if [[ ! -x build/venv/bin/pip ]]; then
    python3 -c 'import ensurepip' 2> /dev/null || install_missing python3 python3-venv
    python3 -m venv build/venv
  fi
  build/venv/bin/pip install --quiet --no-compile --disable-pip-version-check --requirement "$1"
}

# Builds the tests and the compiled part of the Python package too. Arguments go to CMake.
build_for_tests() {
  install_missing libgtest-dev librapidcheck-dev
  python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2> /dev/null || install_missing python3-dev
  install_python tests/requirements.txt
  launch/build -DLGM_TESTS=ON -DLGM_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python" "$@"
}

# Runs the unit tests of a build folder, dealt among the cores.
run_unit_tests() {
  local jobs
  jobs=$(parallel_jobs)
  seq 0 $((jobs - 1)) | GTEST_TOTAL_SHARDS=$jobs xargs -P "$jobs" -I {} env GTEST_SHARD_INDEX={} "$1/bin/unit_tests" --gtest_brief=1
}
