about: WfrLoss beside cross-entropy and Poly loss (TPSAO-AMWNet, Table 7)
kind: classifier
every: {model.companion: null, model.learning_rate: 0.001}
variants:
  cross-entropy: {model.loss: cross-entropy}
  Poly loss: {model.loss: poly}
  WfrLoss: {model.loss: wfr}
