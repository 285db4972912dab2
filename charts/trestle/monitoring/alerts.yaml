# A Prometheus rule file. docs/monitoring.md has an entry for each alert.
groups:
  - name: trestle-resources
    rules:
      - alert: TrestleUnavailable
        expr: >-
          max by (namespace, kind, name) (trestle_resource_condition{
            condition="Available", status="False", reason!~"Starting|Hibernated|Paused"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} takes no reads or writes."
      - alert: TrestleDataLost
        expr: max by (namespace, kind, name) (trestle_resource_condition{condition="DataLost", status="True"})
        labels: {severity: critical}
        annotations:
          summary: "Most replicas of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} lost their data."
      - alert: TrestleNotReady
        expr: >-
          max by (namespace, kind, name) (trestle_resource_condition{
            condition="Ready", status!="True", reason!~"Hibernated|Paused"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has not been ready for 15 minutes."
      - alert: TrestleSharedNode
        expr: max by (namespace, kind, name) (trestle_resource_condition{condition="Spread", status="False"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} would lose its majority with one node."
      - alert: TrestleCertificateExpiring
        expr: >-
          max by (namespace, kind, name, certificate) (trestle_resource_certificate_expiry_timestamp_seconds)
          - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.certificate }} certificate of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}
            has less than 14 days left.

  # These need no operator.
  - name: trestle-replicas
    rules:
      - alert: TrestleDataLossEpochRose
        # A blank replica says 0, and its joining is no loss.
        expr: >-
          max by (namespace, kind, name) (trestle_data_loss_epoch)
          > min_over_time((max by (namespace, kind, name) (trestle_data_loss_epoch) > 0)[1h:1m])
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} went on after a loss of data."
      - alert: TrestleReplicaLagging
        # Against an earlier index, since replicas are not scraped at the same moment.
        expr: >-
          trestle_applied_index < on (namespace, kind, name, partition) group_left ()
          max by (namespace, kind, name, partition) (trestle_applied_index offset 2m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} is more than 2 minutes behind."
      - alert: TrestleFrequentElections
        expr: changes((max by (namespace, kind, name, partition) (trestle_term))[30m:1m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} keeps changing its primary."
      - alert: TrestleVolumeFilling
        expr: trestle_disk_free_bytes / trestle_disk_bytes < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.pod }} is more than 85% full."
      - alert: TrestleMemoryFilling
        expr: max by (namespace, kind, name) (trestle_store_bytes / trestle_store_limit_bytes) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has used 85% of its room in memory."
      - alert: TrestleRefusingGrowth
        # Over some minutes, since a store at its limit is in and out of it with every delete.
        expr: max by (namespace, kind, name) (max_over_time(trestle_refusing_growth[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is full, and refuses new data."
      - alert: TrestleDamagedStore
        expr: trestle_damaged_stores > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} found its store damaged, and has set it aside."
      - alert: TrestleReplicasDiffer
        expr: sum by (namespace, kind, name) (increase(trestle_digest_mismatches_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The replicas of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} held different rows."
      - alert: TrestleServerErrors
        expr: >-
          sum by (namespace, kind, name) (rate(trestle_requests_total{status=~"5.."}[5m]))
          / sum by (namespace, kind, name) (rate(trestle_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} fails more than 5% of requests."

  - name: trestle-operator
    rules:
      - alert: TrestleOperatorDown
        expr: max by (namespace) (trestle_operator_leader) == 0 or absent(trestle_operator_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Trestle operator leads, so the alerts on conditions and certificates are blind.
      - alert: TrestleOperatorFailing
        expr: >-
          sum by (namespace, kind) (
            rate(trestle_operator_pass_errors_total[5m]) + rate(trestle_operator_watch_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Trestle operator keeps failing at its work on the kind {{ $labels.kind }}."
