# The only definition of the pipeline: `dvc repro` and the Prefect flow both run it.
#
# .stamps/   holds, for each stage, digests of the code it imports. scan_project writes them.
# Photos     are no stage's dependency: the tables hold each photo's hash, and are far quicker to check.
# meta       is for the flow: `light` stages use one core and may run side by side; `network` ones are retried.

stages:
  scan_project:
    cmd: pestflow stage scan_project
    always_changed: true
    outs:
      - .stamps: {persist: true}

  scan_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage scan ${key}
      always_changed: true
      meta: {light: true, network: true}
      deps:
        - .stamps/${key}/scan.json
      params:
        - detectors.${key}.data
      outs:
        - data/${key}/listing.json: {persist: true}

  scan_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage scan ${key}
      always_changed: true
      meta: {light: true, network: true}
      deps:
        - .stamps/${key}/scan.json
      params:
        - classifiers.${key}.data
      outs:
        - data/${key}/listing.json: {persist: true}

  ingest_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage ingest ${key}
      meta: {network: true}
      deps:
        - .stamps/${key}/ingest.json
        - data/${key}/listing.json
      params:
        - detectors.${key}.data
      outs:
        - data/${key}/photos
        - data/${key}/ingested

  ingest_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage ingest ${key}
      meta: {network: true}
      deps:
        - .stamps/${key}/ingest.json
        - data/${key}/listing.json
      params:
        - classifiers.${key}.data
      outs:
        - data/${key}/photos
        - data/${key}/ingested

  curate_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage curate ${key}
      meta: {light: true}
      deps:
        - .stamps/${key}/curate.json
        - data/${key}/ingested
      params:
        - seed
        - detectors.${key}.data
      outs:
        - data/${key}/curated
        - results/${key}/curate
        - splits/${key}.csv: {cache: false, persist: true}

  curate_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage curate ${key}
      meta: {light: true}
      deps:
        - .stamps/${key}/curate.json
        - data/${key}/ingested
      params:
        - seed
        - classifiers.${key}.data
      outs:
        - data/${key}/curated
        - results/${key}/curate
        - splits/${key}.csv: {cache: false, persist: true}

  validate_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage validate ${key}
      meta: {light: true}
      deps:
        - .stamps/${key}/validate.json
        - data/${key}/curated
      params:
        - detectors.${key}.data
      outs:
        - results/${key}/validate

  validate_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage validate ${key}
      meta: {light: true}
      deps:
        - .stamps/${key}/validate.json
        - data/${key}/curated
      params:
        - classifiers.${key}.data
      outs:
        - results/${key}/validate

  train_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage train_detector ${key}
      deps:
        - .stamps/${key}/train_detector.json
        - data/${key}/curated
        - results/${key}/validate
      params:
        - seed
        - detectors.${key}.model
      outs:
        - checkpoints/${key}
        - results/${key}/train/timing.json
      plots:
        - results/${key}/train/history.csv: {x: step, y: loss}

  export_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage export_detector ${key}
      deps:
        - .stamps/${key}/export_detector.json
        - checkpoints/${key}
        - data/${key}/curated
      params:
        - seed
        - detectors.${key}.model
      outs:
        - models/${key}

  evaluate_detector:
    foreach: ${detectors}
    do:
      cmd: pestflow stage evaluate_detector ${key}
      deps:
        - .stamps/${key}/evaluate_detector.json
        - models/${key}
        - data/${key}/curated
      params:
        - seed
      outs:
        - results/${key}/evaluate/metrics.json
        - results/${key}/evaluate/model.json
        - results/${key}/evaluate/timing.json
        - results/${key}/evaluate/galleries
      metrics:
        - metrics/${key}.json: {cache: false, persist: true}
      plots:
        - results/${key}/evaluate/pr_curve.csv: {x: recall, y: precision}
        - results/${key}/evaluate/counts.csv: {template: scatter, x: "true", y: predicted}

  expand:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage expand ${key}
      deps:
        - .stamps/${key}/expand.json
        - data/${key}/curated
        - results/${key}/validate
      params:
        - seed
        - classifiers.${key}.model
      outs:
        - data/${key}/expanded

  search:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage search ${key}
      deps:
        - .stamps/${key}/search.json
        - data/${key}/expanded
      params:
        - seed
        - classifiers.${key}.model
      outs:
        - results/${key}/search

  train_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage train_classifier ${key}
      deps:
        - .stamps/${key}/train_classifier.json
        - data/${key}/expanded
        - results/${key}/search/found.json
      params:
        - seed
        - classifiers.${key}.model
      outs:
        - checkpoints/${key}
        - results/${key}/train/timing.json
      plots:
        - results/${key}/train/history.csv: {x: step, y: loss}

  export_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage export_classifier ${key}
      deps:
        - .stamps/${key}/export_classifier.json
        - checkpoints/${key}
        - data/${key}/curated
      params:
        - seed
        - classifiers.${key}.model
      outs:
        - models/${key}

  evaluate_classifier:
    foreach: ${classifiers}
    do:
      cmd: pestflow stage evaluate_classifier ${key}
      deps:
        - .stamps/${key}/evaluate_classifier.json
        - models/${key}
        - data/${key}/curated
      params:
        - seed
        - classifiers.${key}.model
      outs:
        - results/${key}/evaluate/metrics.json
        - results/${key}/evaluate/model.json
        - results/${key}/evaluate/timing.json
        - results/${key}/evaluate/galleries
        - results/${key}/evaluate/predictions.csv
      metrics:
        - metrics/${key}.json: {cache: false, persist: true}
      plots:
        - results/${key}/evaluate/confusion.csv: {template: confusion, x: actual, y: predicted}

  report:
    cmd: pestflow stage report
    deps:
      - .stamps/report.json
      - results
    params:
      - detectors
      - classifiers
    outs:
      - reports/index.html
