# Reports as an annotated program does: two pools named fetch_all, one named hash with a max
# of 8, one that did next to nothing and one that was never called. Logs each run's sizes.
held() { if [ "$1" -gt "$2" ]; then echo "$2"; else echo "$1"; fi; }
cap=${SIZED_POOL_MAX:-4096}
fetch=$(held "${SIZED_POOL_FETCH_ALL_THREADS:-4}" "$cap")
hash=$(held "${SIZED_POOL_HASH_THREADS:-3}" "${SIZED_POOL_HASH_MAX:-8}")
echo "$fetch $hash" >> sizes.log

pool() {
    printf '{"name": "%s", "variable": "SIZED_POOL_%s_THREADS", "threads": %s, "max": %s,
        "calls": %s, "run_seconds": %s, "measured_blocking": %s, "declared_at": "app.rs:7"}' "$@"
}
cat > "$SIZED_POOL_REPORT" <<END
{"cpus": 2.0, "uptime_seconds": 1.0, "pools": [
    $(pool idle IDLE 1 null 0 0 null),
    $(pool brief BRIEF 1 null 1 0.000001 null),
    $(pool hash HASH "$hash" "${SIZED_POOL_HASH_MAX:-8}" 9 500 0.99),
    $(pool "${FETCH_NAME:-fetch_all}" FETCH_ALL "$fetch" null 1 400 0.9),
    $(pool "${FETCH_NAME:-fetch_all}" FETCH_ALL "$fetch" null 1 300 0.9)
]}
END
