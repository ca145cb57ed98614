# Alert rules for Noroshi. Give every node `metrics.listen`, and scrape them all in one job whose name
# starts with "noroshi". Each job is taken to be one installation.
groups:
  - name: noroshi-nodes
    rules:
      - alert: NoroshiNodeDown
        expr: up{job=~"noroshi.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Its metrics cannot be scraped. Check that the process runs, and its `metrics.listen` or `metrics.token`.

      - alert: NoroshiNodeNotReady
        expr: noroshi_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: It runs, but `/readyz` fails. Its log says why, and `noroshi doctor` checks the storage.

      - alert: NoroshiNoDispatcher
        expr: group by (job) (noroshi_role) unless on (job) noroshi_role{role="dispatcher"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node has the dispatcher role
          description: Fallbacks, retries, schedules and providers' messages wait. Start a node with the dispatcher role.

      - alert: NoroshiSendingPaused
        expr: max by (job) (noroshi_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sending is paused after a restore
          description: Look the data over, then run `noroshi resume`.

  - name: noroshi-storage
    rules:
      - alert: NoroshiDatabaseAway
        expr: noroshi_storage_up{storage="database"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from the database"
          description: Its queries fail or take over 3 s. Without the database it accepts and sends nothing.

      - alert: NoroshiRedisAway
        expr: noroshi_storage_up{storage="bus"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Redis"
          description: Publishes are accepted and providers' messages go out. Desktops catch up when it is back.

      - alert: NoroshiSlowCommits
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(noroshi_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} are slow"
          description: >-
            The 99th percentile is {{ $value | humanizeDuration }}, and every publish waits for a commit.
            Look at the database's disk, CPU and locks. More nodes will not help.

      - alert: NoroshiCommitsFailing
        expr: increase(noroshi_commit_failures_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} have failed"
          description: The database was unavailable for writes. Check its free space and the node's log.

  # Every node reports the same backlog and shared streams, hence max. They count as growing while the
  # oldest wait rises by a tenth of the time that passes, so a burst that is being worked off stays quiet.
  - name: noroshi-backlog
    rules:
      - alert: NoroshiBacklogGrowing
        expr: |
          max by (job, outlet, lane) (noroshi_backlog_oldest_seconds) > 120
          and max by (job, outlet, lane) (noroshi_backlog_oldest_seconds)
            - max by (job, outlet, lane) (noroshi_backlog_oldest_seconds offset 5m) > 30
          unless on (job) noroshi_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The database's backlog for {{ $labels.outlet }} in the {{ $labels.lane }} lane keeps growing"
          description: >-
            The oldest has waited {{ $value | humanizeDuration }}.
            Add a node with the dispatcher role, unless the database is at its limit.
            {{- if ne $labels.outlet "desktop" }} That will not help a provider that is failing or at its rate.{{ end }}

      - alert: NoroshiStreamGrowing
        expr: |
          max by (job, outlet, lane) (noroshi_stream_oldest_seconds{outlet!="gateway"}) > 30
          and max by (job, outlet, lane) (noroshi_stream_oldest_seconds)
            - max by (job, outlet, lane) (noroshi_stream_oldest_seconds offset 5m) > 30
          unless on (job) noroshi_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The stream for {{ $labels.outlet }} in the {{ $labels.lane }} lane keeps falling behind"
          description: >-
            The oldest entry has waited {{ $value | humanizeDuration }}.
            Add a node with the dispatcher role, or raise the provider's concurrency.

      # A gateway's stream is its own and is capped, so its lag does not grow.
      - alert: NoroshiGatewayLagging
        expr: noroshi_stream_oldest_seconds{outlet="gateway"} > 1 and noroshi_stream_entries > 64
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway {{ $labels.instance }} is behind its stream"
          description: Add a node with the gateway role.

  - name: noroshi-providers
    rules:
      - alert: NoroshiProviderBreakerOpen
        expr: max by (job, provider) (noroshi_provider_breaker_open) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The breaker of {{ $labels.provider }} is open"
          description: Its messages wait or go to the next provider. `noroshi doctor` checks its credentials.

      - alert: NoroshiProviderFailing
        expr: |
          sum by (job, provider) (rate(noroshi_provider_calls_total{outcome=~"deferred|unknown"}[10m]))
            / sum by (job, provider) (rate(noroshi_provider_calls_total[10m])) > 0.2
          and sum by (job, provider) (increase(noroshi_provider_calls_total[10m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.provider }} fail"
          description: They are deferred, or their outcome is unknown. Deliveries' timelines hold what it answered.

      - alert: NoroshiProviderRefusing
        expr: |
          sum by (job, provider) (rate(noroshi_provider_calls_total{outcome="refused"}[10m]))
            / sum by (job, provider) (rate(noroshi_provider_calls_total[10m])) > 0.5
          and sum by (job, provider) (increase(noroshi_provider_calls_total[10m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provider }} refuses {{ $value | humanizePercentage }} of messages"
          description: It calls the addresses dead or the messages bad. Check its settings and what was sent.

  - name: noroshi-clients
    rules:
      - alert: NoroshiServerErrors
        expr: |
          sum by (job, instance) (rate(noroshi_http_responses_total{status=~"5xx|503"}[5m]))
            / sum by (job, instance) (rate(noroshi_http_responses_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanizePercentage }} of requests with a 5xx"
          description: A 503 means that it is overloaded or its storage is away. For any other, see its log.

      - alert: NoroshiConnectionsRefused
        expr: rate(noroshi_connections_refused_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses devices' connections"
          description: >-
            If it is at `gateway.max_connections` or its limit of open files, raise that or add a node with the
            gateway role. Otherwise one address is at `gateway.max_per_address`; behind a proxy, set `trusted_proxies`.

      - alert: NoroshiFailedSignIns
        expr: sum by (job) (rate(noroshi_failed_sign_ins_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} sign-ins fail each second"
          description: A client keeps using a revoked key or token, or someone is guessing.
