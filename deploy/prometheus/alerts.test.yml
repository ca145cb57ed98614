# promtool test rules deploy/prometheus/alerts.test.yml
# Each test lists all alerts that fire, so it also shows that the others stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy node
    interval: 1m
    input_series:
      - {series: 'up{job="noroshi", instance="a"}', values: 1x30}
      - {series: 'noroshi_ready{job="noroshi", instance="a"}', values: 1x30}
      - {series: 'noroshi_role{job="noroshi", instance="a", role="api"}', values: 1x30}
      - {series: 'noroshi_role{job="noroshi", instance="a", role="dispatcher"}', values: 1x30}
      - {series: 'noroshi_paused{job="noroshi", instance="a"}', values: 0x30}
      - {series: 'noroshi_storage_up{job="noroshi", instance="a", storage="database"}', values: 1x30}
      - {series: 'noroshi_storage_up{job="noroshi", instance="a", storage="bus"}', values: 1x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="0.01"}', values: 0+995x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="0.5"}', values: 0+999x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="1"}', values: 0+1000x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="+Inf"}', values: 0+1000x30}
      - {series: 'noroshi_commit_failures_total{job="noroshi", instance="a"}', values: 3x30}
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 2x30}
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 0.1x30}
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="gateway", lane="all"}', values: 0.01x30}
      - {series: 'noroshi_stream_entries{job="noroshi", instance="a", outlet="gateway", lane="all"}', values: 200x30}
      - {series: 'noroshi_provider_breaker_open{job="noroshi", instance="a", provider="relay"}', values: 0x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="accepted"}', values: 0+100x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="refused"}', values: 0+5x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="deferred"}', values: 0+5x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="unknown"}', values: 0+1x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="2xx"}', values: 0+1000x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="4xx"}', values: 0+200x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="429"}', values: 0+200x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="5xx"}', values: 0+1x30}
      - {series: 'noroshi_connections_refused_total{job="noroshi", instance="a"}', values: 7x30}
      - {series: 'noroshi_failed_sign_ins_total{job="noroshi", instance="a"}', values: 0+5x30}
    promql_expr_test:
      - expr: &firing sum without (alertstate, job, severity) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a node is down, another restarts, and another job is not ours
    interval: 1m
    input_series:
      - {series: 'up{job="noroshi", instance="a"}', values: 0x10}
      - {series: 'up{job="noroshi", instance="b"}', values: 1 1 1 1 0 1x5}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="NoroshiNodeDown", instance="a"}', value: 1}

  - name: a node is not ready for a while
    interval: 1m
    input_series:
      - {series: 'noroshi_ready{job="noroshi", instance="a"}', values: 0x5 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="NoroshiNodeNotReady", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 7m
        exp_samples: []

  - name: the only dispatcher goes
    interval: 1m
    input_series:
      - {series: 'noroshi_role{job="noroshi", instance="a", role="api"}', values: 1x10}
      - {series: 'noroshi_role{job="noroshi", instance="b", role="dispatcher"}', values: 1x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="NoroshiNoDispatcher"}', value: 1}

  - name: sending is paused, which explains the backlog
    interval: 1m
    input_series:
      - {series: 'noroshi_paused{job="noroshi", instance="a"}', values: 1x30}
      - {series: 'noroshi_paused{job="noroshi", instance="b"}', values: 1x30}
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 0+60x30}
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiSendingPaused"}', value: 1}

  - name: the database goes, then Redis
    interval: 1m
    input_series:
      - {series: 'noroshi_storage_up{job="noroshi", instance="a", storage="database"}', values: 0x4 1x5}
      - {series: 'noroshi_storage_up{job="noroshi", instance="a", storage="bus"}', values: 1x4 0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="NoroshiDatabaseAway", instance="a", storage="database"}', value: 1}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="NoroshiRedisAway", instance="a", storage="bus"}', value: 1}

  - name: commits are slow
    interval: 1m
    input_series:
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="0.01"}', values: 0+500x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="0.5"}', values: 0+900x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="1"}', values: 0+1000x30}
      - {series: 'noroshi_commit_seconds_bucket{job="noroshi", instance="a", le="+Inf"}', values: 0+1000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NoroshiSlowCommits", instance="a"}', value: 1}

  - name: a first commit fails, and later another
    interval: 1m
    input_series:
      - {series: 'noroshi_ready{job="noroshi", instance="a"}', values: 1x30}
      - {series: 'noroshi_commit_failures_total{job="noroshi", instance="a"}', values: 0x9 1x9 2x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="NoroshiCommitsFailing", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 17m
        exp_samples: []
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="NoroshiCommitsFailing", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: the backlog grows, as two nodes report
    interval: 1m
    input_series:
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 0+30x30}
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="b", outlet="email", lane="bulk"}', values: 0+30x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiBacklogGrowing", outlet="email", lane="bulk"}', value: 1}
    alert_rule_test:
      - alertname: NoroshiBacklogGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: noroshi, severity: warning, outlet: email, lane: bulk}
            exp_annotations:
              summary: The database's backlog for email in the bulk lane keeps growing
              description: The oldest has waited 10m 0s. Add a node with the dispatcher role, unless the database is at its limit. That will not help a provider that is failing or at its rate.

  - name: an old backlog holds or shrinks
    interval: 1m
    input_series:
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 900x30}
      - {series: 'noroshi_backlog_oldest_seconds{job="noroshi", instance="a", outlet="sms", lane="bulk"}', values: 900-20x30}
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 90x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a stream falls behind
    interval: 1m
    input_series:
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="email", lane="bulk"}', values: 0+15x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiStreamGrowing", outlet="email", lane="bulk"}', value: 1}
    alert_rule_test:
      - alertname: NoroshiStreamGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: noroshi, severity: warning, outlet: email, lane: bulk}
            exp_annotations:
              summary: The stream for email in the bulk lane keeps falling behind
              description: The oldest entry has waited 5m 0s. Add a node with the dispatcher role, or raise the provider's concurrency.

  - name: one gateway lags, and another has a few old entries
    interval: 1m
    input_series:
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="a", outlet="gateway", lane="all"}', values: 3x30}
      - {series: 'noroshi_stream_entries{job="noroshi", instance="a", outlet="gateway", lane="all"}', values: 5000x30}
      - {series: 'noroshi_stream_oldest_seconds{job="noroshi", instance="b", outlet="gateway", lane="all"}', values: 0+60x30}
      - {series: 'noroshi_stream_entries{job="noroshi", instance="b", outlet="gateway", lane="all"}', values: 2x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiGatewayLagging", instance="a", outlet="gateway", lane="all"}', value: 1}
    alert_rule_test:
      - alertname: NoroshiGatewayLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: noroshi, severity: warning, instance: a, outlet: gateway, lane: all}
            exp_annotations:
              summary: The gateway a is behind its stream
              description: Add a node with the gateway role.

  - name: a breaker is open on one node
    interval: 1m
    input_series:
      - {series: 'noroshi_provider_breaker_open{job="noroshi", instance="a", provider="relay"}', values: 1x7 0x3}
      - {series: 'noroshi_provider_breaker_open{job="noroshi", instance="b", provider="relay"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NoroshiProviderBreakerOpen", provider="relay"}', value: 1}
      - expr: *firing
        eval_time: 9m
        exp_samples: []

  - name: a provider fails
    interval: 1m
    input_series:
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="accepted"}', values: 0+70x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="deferred"}', values: 0+15x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="unknown"}', values: 0+15x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiProviderFailing", provider="relay"}', value: 1}

  - name: a provider refuses
    interval: 1m
    input_series:
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="accepted"}', values: 0+30x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="refused"}', values: 0+70x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiProviderRefusing", provider="relay"}', value: 1}

  - name: too few calls to judge a provider
    interval: 1m
    input_series:
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="refused"}', values: 0+0.6x30}
      - {series: 'noroshi_provider_calls_total{job="noroshi", instance="a", provider="relay", outcome="deferred"}', values: 0+0.4x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: 503s and other server errors add up
    interval: 1m
    input_series:
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="2xx"}', values: 0+1000x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="5xx"}', values: 0+7x30}
      - {series: 'noroshi_http_responses_total{job="noroshi", instance="a", status="503"}', values: 0+7x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="NoroshiServerErrors", instance="a"}', value: 1}

  - name: one gateway keeps refusing, and another did once
    interval: 1m
    input_series:
      - {series: 'noroshi_connections_refused_total{job="noroshi", instance="a"}', values: 0+10x10}
      - {series: 'noroshi_connections_refused_total{job="noroshi", instance="b"}', values: 1x2 50x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="NoroshiConnectionsRefused", instance="a"}', value: 1}

  - name: failed sign-ins add up over nodes
    interval: 1m
    input_series:
      - {series: 'noroshi_failed_sign_ins_total{job="noroshi", instance="a"}', values: 0+40x30}
      - {series: 'noroshi_failed_sign_ins_total{job="noroshi", instance="b"}', values: 0+40x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NoroshiFailedSignIns"}', value: 1}
