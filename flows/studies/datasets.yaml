about: One network on the data of every classifier in params.yaml (TPSAO-AMWNet, Table 12)
kind: classifier
variants:
  AMWNet fast: {model: {preset: fast}} # the whole section, so that no model's own settings remain
