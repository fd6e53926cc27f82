# The steps of scripts/test. Each runs in the root of the checkout, and stops at its first failure.
# shellcheck shell=bash

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# A step's status when this machine cannot run it.
readonly CANNOT_RUN=77

sanitized=$build/sanitized
pytest_log=$build/pytest.log

# Set by --full.
full=0

# marked EXPRESSION: prints it for pytest's -m.
marked() {
    if ((full)); then echo "$1"; else echo "$1 and not slow"; fi
}

# The default, 1, is a status that gpuvet itself gives.
export ASAN_OPTIONS=exitcode=99${ASAN_OPTIONS:+:$ASAN_OPTIONS}
export UBSAN_OPTIONS=exitcode=99:print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}

cannot_run() {
    say "$@"
    exit "$CANNOT_RUN"
}

# sources FIND_TEST...: prints the project's files, separated by NUL.
sources() {
    find . \( -path './build*' -o -name '.?*' ! -name .ci -o -name venv \) -prune -o \
        -type f \( "$@" \) -print0 | sort --zero-terminated
}

python_tool() {
    "$deps/venv/bin/python" -m "$@"
}

# Layout and findings change between LLVM releases, so 14 is used wherever it can be had.
llvm_tool() {
    need_tool "$1-14" "$1-14" clang-tools-extra clang-tools=14 >&2 || have "$1" || return 1
    type -P "$1-14" || type -P "$1"
}

build_plain() {
    lock_build
    configure "$build"
    compile "$build" --target gpuvet gpuvet-sim kernels-check judge-again stand-in-job
    unlock_build
}

build_sanitized() {
    offer_library cmocka.h libcmocka-dev libcmocka-devel
    configure "$sanitized" -DGPUVET_WERROR=ON -DGPUVET_SANITIZE=ON -DGPUVET_REQUIRE_TESTS=ON
    compile "$sanitized"
}

# Without PyTorch the tests that need it skip themselves, which is not enough for CI.
offer_cpu_torch() {
    need_cpu_torch || [[ ${CI:-} != true ]]
}

check_format() {
    local tool
    tool=$(llvm_tool clang-format) || cannot_run "there is no clang-format"
    sources -name '*.[ch]' -o -name '*.cu' | xargs -0 "$tool" --dry-run --Werror
}

check_shell() {
    need_tool shellcheck shellcheck ShellCheck shellcheck || cannot_run "there is no shellcheck"
    sources -name '*.sh' -o ! -name '*.*' -exec grep -Eq '^#!.*[/ ](ba)?sh$' {} \; |
        xargs -0 shellcheck --external-sources
}

check_python() {
    need_python_tools
    sources -name '*.py' | xargs -0 "$deps/venv/bin/ruff" check
    sources -name '*.py' | xargs -0 "$deps/venv/bin/ruff" format --check
    need_cpu_torch || cannot_run "mypy needs PyTorch, for its types"
    sources -name '*.py' ! -path './tests/*' |
        xargs -0 "$deps/venv/bin/python" -m mypy --python-executable "$GPUVET_CPU_TORCH"
}

# The build that users get. It must start on a machine that has nothing but the C library.
check_build() {
    build_plain
    # Some come only from the optimiser, which the sanitized build hardly uses.
    if grep ': warning: ' "$build/build.log"; then
        cmake --build "$build" --target clean # so that the next run sees them too
        return 1
    fi
    needs_only_libc "$build/gpuvet"
    needs_only_libc "$build/libgpuvet-tracer.so"
}

needs_only_libc() {
    local needed name
    needed=$(ldd "$1")
    if grep -Ev 'linux-vdso|ld-linux|ld64|\blib(c|m|dl|rt|pthread)\.so' <<<"$needed"; then
        say "$1 needs more than the C library"
        # Some systems have no static build of a library, which CMake has already warned of.
        for name in JANSSON EXPAT ZLIB YAJL ICU_UC; do
            [[ $(cached "$build" "${name}_LIBRARY") == *.a ]] || exit "$CANNOT_RUN"
        done
        return 1
    fi
}

check_unit() {
    build_sanitized
    (cd "$sanitized" && ctest --output-on-failure --no-tests=error --timeout 300)
}

check_tidy() {
    local tool depth=()
    tool=$(llvm_tool clang-tidy) || cannot_run "there is no clang-tidy"
    # The analyser takes most of the time, and at its own depth thirty times as many steps.
    ((full)) || depth=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=8000})
    # Some sources are generated.
    build_sanitized
    sources -name '*.c' |
        xargs -0 -n 1 -P "$(nproc)" "$tool" --quiet "${depth[@]}" -p "$sanitized" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

check_cuda12() {
    local toolkit=$deps/check-cuda-12.1 folder=$build/cuda12
    [[ -e $toolkit/.complete ]] || have_conda ||
        cannot_run "the CUDA 12 compiler comes from conda-forge, and needs micromamba or conda"
    toolkit_from_conda "$toolkit" 12.1
    nvcc=$toolkit/bin/nvcc
    CUDAHOSTCXX='' choose_host_compiler
    configure "$folder" -DGPUVET_WERROR=ON -DGPUVET_FETCH_LIBRARIES=OFF
    compile "$folder" --target gpuvet gpuvet-sim
    needs_only_libc "$folder/gpuvet"
    (cd "$folder" && ./gpuvet run --simulate k80-2)
}

check_cuda11() {
    local item folders=()
    for item in {runtime,cublas,nccl,nvml}-headers-11; do
        [[ -d $deps/$item ]] || scripts/fetch "$deps" "$item" || cannot_run "no CUDA 11.8 headers"
        folders+=("$deps/$item/include")
    done
    build_sanitized
    need_venv
    "$deps/venv/bin/python" scripts/lib/recompile.py "$sanitized" "${folders[@]}"
}

# One at a time and without sanitizers, because they measure.
check_gpu() {
    need_python_tools
    offer_cpu_torch
    build_plain
    GPUVET=$build/gpuvet python_tool pytest --quiet tests/gpu -m "$(marked gpu)"
}

# In PyTorch's own Python, so that it is imported once and not for every test.
check_torch() {
    need_cpu_torch || cannot_run "PyTorch could not be installed"
    build_plain
    GPUVET=$build/gpuvet "$GPUVET_CPU_TORCH" -m pytest --quiet tests/python -m "$(marked 'not gpu')"
}

# end_to_end PROGRAM MARKS WORKERS. Most tests wait for deadlines, so they can outnumber the cores.
end_to_end() {
    need_python_tools
    offer_cpu_torch
    GPUVET=$1 python_tool pytest --quiet --numprocesses "$3" --dist worksteal \
        --ignore tests/python -m "$2"
}

check_pytest() {
    local marks='not gpu and not slow and not sanitized' workers=6
    build_plain
    if ((full)); then
        marks='not gpu' workers=4
        need_promtool || say "going on without promtool"
        need_browser || say "going on without a browser"
        need_launchers || say "going on without them"
    fi
    end_to_end "$build/gpuvet" "$marks" "$workers" | tee "$pytest_log"
}

# A process takes three times as long here, so the quick suite has only what reads hostile input.
check_sanitized() {
    local marks='sanitized and not slow' workers=3
    ((!full)) || marks='not gpu and (not slow or sampled)' workers=4
    build_sanitized
    end_to_end "$sanitized/gpuvet" "$marks" "$workers"
}
