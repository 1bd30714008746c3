# Prometheus alert rules for `clwatch --metrics`. ClwatchDown expects the scrape job of the
# monitors to be named clwatch.
groups:
  - name: clwatch
    rules:
      # No "for": clwatch has already waited for --stall-after.
      - alert: ClwatchHang
        expr: clwatch_stall_seconds > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} hangs on {{ $labels.instance }} ({{ $labels.kind }})"
          description: Run clwatch top on that host, or clinspect report on the trace.

      # These two outlast the process, which may be gone before the next scrape.
      - alert: ClwatchError
        expr: |
          (time() - clwatch_last_finding_timestamp_seconds{severity="error"} < 900)
          unless on (job, instance, kind) clwatch_stall_seconds
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }} in the last 15 minutes"
          description: The watchdog's log has the finding; clinspect report reads the trace.

      - alert: ClwatchWarning
        expr: time() - clwatch_last_finding_timestamp_seconds{severity="warning"} < 900
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }} in the last 15 minutes"
          description: The watchdog's log has the finding; clinspect report reads the trace.

      - alert: ClwatchDeviceMemoryNearlyFull
        expr: clwatch_device_memory_bytes / clwatch_device_memory_limit_bytes > 0.95
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is over 95% full"
          description: clinspect memory names the call sites that hold it.

      - alert: ClwatchLosingRecords
        expr: increase(clwatch_lost_records_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: "clwatch on {{ $labels.instance }} loses records"
          description: Its findings are less sure. Check the trace's disk, or use --mode sampled.

      - alert: ClwatchDown
        expr: |
          up{job="clwatch"} == 0
          or changes(clwatch_updated_timestamp_seconds[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "clwatch on {{ $labels.instance }} is not watching"
          description: It is not running, cannot be reached, or is stuck itself.
