# All that lgm needs, for users without root:
#   conda env create --file launch/environment.yml && conda activate lgm && launch/build
name: lgm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - openmpi
  - hdf5=*=nompi*
  - openblas
  - eigen
  - libboost-devel
  - libhwy
  - fmt
  - nlohmann_json
  - libutf8proc
  - libiconv
  - libarchive
  - suitesparse
  - zlib
