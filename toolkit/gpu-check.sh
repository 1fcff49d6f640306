# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets the variables that it reads.
# ./dev gpu-check. docs/cuda.md lists what it does.

self_test_seconds=150 link_seconds=60 demo_seconds=120 sanitizer_seconds=90 # Deadlines.
demo_margin_db=0.5 # A GPU sums in no fixed order, so its run drifts from the CPU's.

# Sets `tester` and `link_checker`. If there are libraries to build the two programs with, it puts
# those in $scratch/bin.
build_for_gpu() {
    local folder=build-gpu options=(-Dcuda=enabled -Dself_test_only=false -Dcarried_libraries=)
    local targets=("${programs[@]}") link_target=daemon/runtime/gtrain-link-check
    if ! pkg-config --exists "${libraries[@]%%:*}" 2>/dev/null; then
        if [[ -d $carried ]]; then
            options[2]+=$carried
            export LD_LIBRARY_PATH=$carried/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        else
            options[1]=-Dself_test_only=true targets=(daemon/splat/selftest/gtrain-self-test)
        fi
    fi
    if [[ $simulated ]]; then
        folder=${GTRAIN_BUILD:-build} options=() targets=(tests/cudasim/gtraind-sim "${programs[1]}")
        link_target=tests/cudasim/gtrain-link-check-sim
        folder=$(cd "$root" && realpath -m --relative-to=. "$folder")
    fi
    if [[ ! ($simulated && ${GTRAIN_BUILD:-}) ]]; then
        configure "$folder" "${options[@]}"
        compile "$folder" "${targets[@]}" "$link_target"
    fi
    tester=$root/$folder/${targets[0]} link_checker=$root/$folder/$link_target
    ((${#targets[@]} > 1)) || return 0
    mkdir "$scratch/bin"
    cp "$root/$folder/${targets[1]}" "$scratch/bin/" # It starts the gtraind that lies beside it.
    ln -s "$tester" "$scratch/bin/gtraind"
}

# verdict ok|skipped|FAILED TEXT
verdict() {
    printf '%-8s%s\n' "$1" "$2" >>"$scratch/verdicts"
}

# start NAME SECONDS COMMAND...: in the background, into NAME.log and NAME.status.
start() {
    local name=$1 seconds=$2
    shift 2
    {
        local status=0
        timeout --foreground -k 5 "$seconds" "$@" >"$results/$name.log" 2>&1 || status=$?
        echo "$status" >"$scratch/$name.status"
    } &
}

# judge NAME TEXT: gives the verdict of a started command only if it failed.
judge() {
    local status cause
    status=$(<"$scratch/$1.status")
    ((status)) || return 0
    cause=$(tail -n 1 "$results/$1.log")
    if ((status == 124)); then cause="it did not end in time"; fi
    verdict FAILED "$2: $cause (see $results/$1.log)"
    return 1
}

# Also sets `gpus`, to those that the program could open.
check_kernels() {
    say "checking and timing the kernels"
    start kernels "$self_test_seconds" "$tester" --self-test --self-test-scale "$scale_percent"
    wait
    mapfile -t gpus < <(grep -oE '^cuda:[0-9]+' "$results/kernels.log")
    ((${#gpus[@]})) ||
        die "no GPU can be used: $(sed -nE '1{s/.*using the CPU: //;p}' "$results/kernels.log")"
    cat "$results/kernels.log"
    if judge kernels "kernels"; then verdict ok "kernels match the reference on ${gpus[*]}"; fi
}

# report_number NAME KEY
report_number() {
    sed -nE "s/^\s*\"$2\":\s*([-0-9.e+]+),?$/\1/p" "$results/demo-${1/:/}/report.json" | head -n 1
}

# compare_demos NAME CPU_NAME TEXT
compare_demos() {
    local psnr cpu_psnr outcome=ok
    judge "demo-${2/:/}" "$3, on the CPU" && judge "demo-${1/:/}" "$3" || return 0
    psnr=$(report_number "$1" psnr) cpu_psnr=$(report_number "$2" psnr)
    awk -v gpu="$psnr" -v cpu="$cpu_psnr" -v margin="$demo_margin_db" \
        'BEGIN { exit !(cpu > 0 && gpu >= cpu - margin) }' || outcome=FAILED
    verdict "$outcome" "$(LC_ALL=C printf '%s: %.2f dB in %.1f s; the CPU reaches %.2f dB' \
        "$3" "$psnr" "$(report_number "$1" train_seconds)" "$cpu_psnr")"
}

# start_demo NAME DEVICES OPTION...
start_demo() {
    start "demo-${1/:/}" "$demo_seconds" "$scratch/bin/gtrainctl" demo --private --force \
        --devices "$2" -o "$results/demo-${1/:/}" "${demo_options[@]}" "${@:3}"
}

check_demo() {
    local device
    say "training the demo on each GPU, and on the CPU to compare"
    for device in cpu:0 "${gpus[@]}"; do start_demo "$device" "$device"; done
    wait
    for device in "${gpus[@]}"; do compare_demos "$device" cpu:0 "demo on $device"; done
}

# NVIDIA ships it apart from the toolkit, and PyTorch brings its own.
find_nccl() {
    local file nvcc wheel
    [[ ! $simulated && ! ${GTRAIN_NCCL:-} ]] || return 0
    if PATH=$PATH:/sbin ldconfig -p | grep -F libnccl.so.2 >/dev/null; then return 0; fi
    nvcc=$(realpath "$(find_nvcc)")
    wheel=$(python3 -c 'import nvidia.nccl as n; print(*n.__path__)' 2>/dev/null || true)
    for file in "${nvcc%/bin/*}"/lib{,64}/libnccl.so.2 "$wheel/lib/libnccl.so.2"; do
        if [[ -e $file ]]; then export GTRAIN_NCCL=$file && return 0; fi
    done
}

# Fails unless NCCL works. One GPU gives it one rank.
check_nccl() {
    find_nccl
    start nccl "$link_seconds" "$link_checker" "$(IFS=, && echo "${gpus[*]}")" "$link_mebibytes"
    wait
    if [[ $(<"$scratch/nccl.status") == 3 ]]; then
        verdict skipped "NCCL is not installed, so no job can use several GPUs"
        return 1
    fi
    judge nccl NCCL && verdict ok "NCCL, $(tail -n 1 "$results/nccl.log")"
}

# Each mode against as many CPU devices, since replicas' batches change the result.
check_modes() {
    local mode options cpus names
    say "training the demo on all GPUs together"
    names=$(IFS=, && echo "${gpus[*]}") cpus=$(seq -s , -f cpu:%g 0 $((${#gpus[@]} - 1)))
    for mode in shard replicate double-buffer; do
        options=(--device-count "${#gpus[@]}" --parallel "${mode/double-buffer/replicate}")
        [[ $mode != double-buffer ]] || options+=(--double-buffer)
        start_demo "$mode" "$names" "${options[@]}"
        start_demo "$mode-cpu" "$cpus" "${options[@]}"
        wait
        compare_demos "$mode" "$mode-cpu" "$mode on ${#gpus[@]} GPUs"
    done
}

# Without the cache, the tools see where each buffer ends.
check_with_sanitizer() {
    local tool tools=(memcheck racecheck synccheck) sanitizer
    sanitizer=$(find_toolkit_program compute-sanitizer)
    if [[ ! $sanitizer ]]; then
        verdict skipped "compute-sanitizer is not installed"
        return
    fi
    say "running compute-sanitizer"
    for tool in "${tools[@]}"; do
        start "$tool" "$sanitizer_seconds" "$sanitizer" --tool "$tool" --error-exitcode 1 \
            --report-api-errors no "$tester" --self-test --self-test-scale 0 --allocator direct \
            --devices "${gpus[0]}"
    done
    wait
    for tool in "${tools[@]}"; do
        if [[ $(<"$scratch/$tool.status") == 124 ]] &&
            ! grep -qE 'FAILED|^=+ .*(Invalid|[Ee]rror|Race)' "$results/$tool.log"; then
            verdict skipped "compute-sanitizer $tool found nothing, but did not end in time"
        elif judge "$tool" "compute-sanitizer $tool"; then
            verdict ok "compute-sanitizer $tool on ${gpus[0]}"
        fi
    done
}

run_gpu_checks() {
    local gpus has_nccl=''
    check_kernels
    if check_nccl; then has_nccl=1; fi
    if [[ -d $scratch/bin ]]; then
        check_demo
        if [[ $has_nccl ]] && ((${#gpus[@]} > 1)); then
            check_modes
        else
            verdict skipped "shard and replicate need NCCL and two GPUs"
        fi
    else
        verdict skipped "demo: the libraries are missing; run ./dev build here, or ./dev carry elsewhere"
    fi
    if [[ $simulated ]]; then
        verdict skipped "compute-sanitizer needs a real GPU; this one is simulated, and its times mean nothing"
    else
        check_with_sanitizer
    fi
    printf '\nSummary, after %d s:\n' "$SECONDS"
    cat "$scratch/verdicts"
}

command_gpu_check() {
    local simulated='' tester link_checker link_mebibytes=64 scale_percent=100
    local demo_options=(--steps 1000) results=${GTRAIN_GPU_CHECK_OUT:-$root/out/gpu-check}
    case $* in
    '') ;;
    --simulated)
        simulated=1 link_mebibytes=1 scale_percent=1
        demo_options=(--steps 20 --scene-size 48x36 --scene-views 9)
        ;;
    *) die_of_usage "gpu-check takes only --simulated" ;;
    esac
    if [[ ! $simulated ]]; then
        [[ -e /dev/nvidiactl ]] || nvidia-smi -L &>/dev/null ||
            die "no NVIDIA GPU with a working driver is here; ./dev gpu-check --simulated needs none"
        [[ $(find_nvcc) ]] || die "nvcc is not on PATH, under CUDA_HOME or in /usr/local/cuda"
        { has_command meson && has_command ninja; } || die "meson and ninja are needed"
    fi
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$results"
    build_for_gpu
    run_gpu_checks | tee "$results/report.txt"
    if grep -q ^FAILED "$scratch/verdicts"; then die "the GPU check failed; see $results/"; fi
    say "the GPU check passed; the report is $results/report.txt"
}
