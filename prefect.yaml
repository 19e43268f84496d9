# `pestflow serve` registers these. With a server of your own: `prefect --no-prompt deploy --all`, in this folder.
name: pestflow

definitions:
  work_pool: &work_pool
    name: pestflow
    job_variables:
      env:
        PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL: CRITICAL # the flow prints its own lines
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        DO_NOT_TRACK: "1"

deployments:
  - name: retrain
    entrypoint: flows.retrain.retrain
    work_pool: *work_pool
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC # such as Africa/Nairobi
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE

  - name: predict
    entrypoint: flows.predict.predict
    work_pool: *work_pool
