# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy host, with a brief peak of memory and a note, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="clwatch",instance="a"}', values: 1x30}
      - {series: 'up{job="node",instance="a"}', values: 0x30}
      - {series: 'clwatch_updated_timestamp_seconds{instance="a"}', values: 0+60x30}
      - {series: 'clwatch_lost_records_total{instance="a"}', values: 7x30}
      - {series: 'clwatch_device_memory_bytes{instance="a"}', values: 50x17 99x2 50x10}
      - {series: 'clwatch_device_memory_limit_bytes{instance="a"}', values: 100x30}
      - {series: 'clwatch_last_finding_timestamp_seconds{severity="note"}', values: 1000x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: a hang fires once while it lasts, and is remembered for a while
    interval: 1m
    input_series:
      - series: 'clwatch_stall_seconds{instance="a",kind="kernel-hang",program="train"}'
        values: 5+60x3 stale
      - series: 'clwatch_last_finding_timestamp_seconds{instance="a",kind="kernel-hang",severity="error"}'
        values: 0x30
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 2m
        exp_samples: [{labels: '{alertname="ClwatchHang"}', value: 1}]
      - expr: count by (alertname) (ALERTS)
        eval_time: 6m
        exp_samples: [{labels: '{alertname="ClwatchError"}', value: 1}]
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
    alert_rule_test:
      - eval_time: 2m
        alertname: ClwatchHang
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: kernel-hang, program: train}
            exp_annotations:
              summary: train hangs on a (kernel-hang)
              description: Run clwatch top on that host, or clinspect report on the trace.

  - name: lasting troubles fire
    interval: 1m
    input_series:
      - {series: 'up{job="clwatch",instance="gone"}', values: 0x30}
      - {series: 'clwatch_updated_timestamp_seconds{instance="stuck"}', values: 60x30}
      - {series: 'clwatch_lost_records_total{instance="a"}', values: 0+10x30}
      - {series: 'clwatch_device_memory_bytes{instance="a"}', values: 99x30}
      - {series: 'clwatch_device_memory_limit_bytes{instance="a"}', values: 100x30}
      - {series: 'clwatch_last_finding_timestamp_seconds{severity="warning"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="ClwatchDown"}', value: 2}
          - {labels: '{alertname="ClwatchLosingRecords"}', value: 1}
          - {labels: '{alertname="ClwatchDeviceMemoryNearlyFull"}', value: 1}
          - {labels: '{alertname="ClwatchWarning"}', value: 1}
